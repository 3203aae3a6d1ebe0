import footage
import pytest
from attention import blobs, save_maps

RATE = 10


@pytest.fixture(scope="package")
def clip(tmp_path_factory):
    """Four seconds with sound. The subject is on the left until a cut at 2 s, and then on the right."""
    pictures = [footage.picture(0.25, 0.5, 320, 180)] * 20 + [footage.picture(0.75, 0.5, 320, 180, scene=1)] * 20
    return footage.write_video(tmp_path_factory.mktemp("report") / "clip.mp4", pictures, rate=RATE, sound=True)


@pytest.fixture(scope="package")
def maps(clip):
    return save_maps(clip.with_suffix(".npy"), [blobs((0.25, 0.5))] * 20 + [blobs((0.75, 0.5), sigma=0.09)] * 20)
