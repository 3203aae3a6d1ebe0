import numpy as np
import pytest
from PIL import Image

from gazecast.media import open_video
from gazecast.predict.cuts import Cuts


def landscape(seed):
    """A wide grey picture with detail at several scales, as real ones have."""
    rng = np.random.default_rng(seed)
    layers = [Image.fromarray(rng.normal(0, 22, (n, 8 * n)).astype(np.float32)) for n in (3, 8, 24)]
    return 110 + sum(np.asarray(layer.resize((512, 64), Image.Resampling.BICUBIC)) for layer in layers)


def shot(seed, count=20, speed=1):
    wide = landscape(seed)
    return [wide[14:50, round(index * speed) :][:, :64] for index in range(count)]


def detect(frames, flag="is_cut"):
    cuts, found = Cuts(), []
    for index, frame in enumerate(frames):
        cuts = cuts.after(np.clip(frame, 0, 255).astype(np.uint8), index / 30)
        if getattr(cuts, flag):
            found.append(index)
    return found


def letterboxed(frame):
    return np.pad(frame[6:30], ((6, 6), (0, 0)))


@pytest.mark.parametrize("look", [np.asarray, letterboxed, lambda frame: frame / 5], ids=["plain", "bars", "dark"])
def test_cuts_fall_on_their_frames_even_when_shots_are_short(look):
    frames = shot(1) + shot(2, 3) + shot(3, 11) + shot(4)
    assert detect(map(look, frames)) == [20, 23, 34]


@pytest.mark.parametrize("speed", [2, 6, 15])
def test_a_sudden_fast_pan_is_no_cut(speed):
    assert detect(shot(1, 10, speed=0) + shot(1, 20, speed)) == []


def test_repeated_frames_are_no_cuts():
    assert detect([frame for frame in shot(1, speed=5) for _ in range(4)]) == []


@pytest.mark.parametrize("light", [70, 150, 255])
@pytest.mark.parametrize("length", [1, 3])
def test_a_flash_is_no_cut_and_hides_none(light, length):
    frames = shot(1) + shot(2)
    frames[12 : 12 + length] = [frame + light for frame in frames[12 : 12 + length]]
    assert detect(frames) == detect(frames, "is_fresh") == [20]


@pytest.mark.parametrize("colour", [0, 255])
def test_a_fade_is_no_cut_but_the_next_scene_starts_afresh(colour):
    levels = np.abs(np.linspace(-1, 1, 40))
    frames = [colour + (frame - colour) * level for frame, level in zip(shot(1) + shot(2), levels, strict=True)]
    assert detect(frames) == []
    assert [20 <= index <= 23 for index in detect(frames, "is_fresh")] == [True]


def test_a_dissolve_is_no_cut():
    mixes = np.clip(np.linspace(-1, 2, 30), 0, 1)
    assert detect([a + (b - a) * mix for a, b, mix in zip(shot(1, 30), shot(2, 30), mixes, strict=True)]) == []


def test_cuts_to_and_from_black_are_cuts():
    assert detect([*shot(1), *[np.zeros((36, 64))] * 10, *shot(2)]) == [20, 30]


@pytest.mark.parametrize(("name", "expected"), [("hevc-Kimono.avi", [140]), ("hevc-BasketballDrive.avi", [])])
def test_real_footage(shared, name, expected):
    with open_video(shared / "gaze/video/val" / name) as video:
        assert detect(frame.thumbnail() for frame in video) == expected
