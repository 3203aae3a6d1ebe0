"""Whatever form a file takes, its crop and its encode play as it does."""

from fractions import Fraction

import footage
import forms
import numpy as np
import pytest
from tiny_model import brightness_model

from gazecast.media import ReadOptions, open_video
from gazecast.predict import load_model
from gazecast.uses.encode import EncodeOptions, encode_file
from gazecast.uses.reframe import ReframeOptions, reframe_file
from gazecast.uses.reframe.render import Cropper


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_model(brightness_model(tmp_path_factory.mktemp("model")))


def played(path):
    with open_video(path) as video:
        frames = list(video)
        return [frame.time_s for frame in frames], frames[-1].rgb(video.info.width, video.info.height).astype(int)


@pytest.mark.parametrize("form", forms.FORMS)
def test_outputs_play_as_the_source_does(form, model, tmp_path):
    source = forms.FORMS[form](tmp_path, [footage.picture(0.7, 0.3, forms.WIDTH, forms.HEIGHT)] * forms.COUNT)
    crop, encoded = tmp_path / "crop.out.mp4", tmp_path / "encoded.out.mp4"
    framing = ReframeOptions(Fraction(1), preset="veryfast")
    x, y, width, height = reframe_file(source, crop, framing=framing, model=model).track.boxes[-1]
    encode_file(source, encoded, encoding=EncodeOptions(10, preset="veryfast"), model=model)
    times_s, picture = played(source)
    assert x > 50
    for output, expected in ((crop, picture[y : y + height, x : x + width]), (encoded, picture)):
        output_times_s, shown = played(output)
        assert output_times_s == pytest.approx(times_s, abs=1e-3)
        assert np.abs(shown - expected[: len(expected) & ~1, : expected.shape[1] & ~1]).mean() < 3


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le", "yuv422p10le", "yuv444p12le"])
def test_a_window_or_a_view_at_an_odd_column_keeps_its_colours(pix_fmt, tmp_path):
    picture = footage.picture(0.7, 0.3, 162, 90)
    source = footage.write_video(tmp_path / "in.mkv", [picture] * 2, codec="ffv1", pix_fmt=pix_fmt)
    with open_video(source, ReadOptions(stereo="sbs")) as video:
        assert np.abs(next(iter(video)).rgb(81, 90, "right").astype(int) - picture[:, 81:]).mean() < 3
    with open_video(source) as video:
        window = Cropper((80, 90))(next(iter(video)), (61, 0, 80, 90)).to_ndarray(format="rgb24")
    assert np.abs(window.astype(int) - picture[:, 61:141]).mean() < 3
