import pytest
from tiny_model import brightness_model

from gazecast.predict import load_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Looks at what is bright, and keeps half of its state on each tick."""
    return load_model(brightness_model(tmp_path_factory.mktemp("model")))
