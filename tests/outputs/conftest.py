import pytest
from footage import clip
from tiny_model import brightness_model

from gazecast.predict import load_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return load_model(brightness_model(tmp_path_factory.mktemp("model")))


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """36 frames of 160×90 at 30 fps, with sound."""
    return clip(tmp_path_factory.mktemp("source") / "clip.mp4", 36, sound=True)
