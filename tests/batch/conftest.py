import pytest
from tiny_model import brightness_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return brightness_model(tmp_path_factory.mktemp("model"))
