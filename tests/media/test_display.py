"""Frames as a player shows them."""

from concurrent.futures import ThreadPoolExecutor

import av
import footage
import forms
import numpy as np
import pytest
from forms import COUNT, FORMS, HEIGHT, RATE, WIDTH
from PIL import Image

from gazecast.media import ReadOptions, frame_times, open_video
from gazecast.predict import predict_frames

OPTIONS = ReadOptions(rate=RATE)
FOOTAGE = footage.pictures(COUNT, WIDTH, HEIGHT, RATE)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("forms"), {}
    return lambda name: made.get(name) or made.setdefault(name, FORMS[name](folder, FOOTAGE))


def grey(rgb):
    return np.asarray(Image.fromarray(rgb).convert("L"))


def error(a, b):
    return np.abs(a.astype(float) - b).mean()


def first_frame(path):
    with open_video(path) as video:
        return next(iter(video))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_shows_the_same_footage(saved, name):
    with open_video(saved(name), OPTIONS) as video:
        info, frames = video.info, list(video)
    assert info.width / info.height == pytest.approx(WIDTH / HEIGHT, rel=0.01)
    assert [frame.index for frame in frames] == list(range(COUNT))
    times_s = [frame.time_s for frame in frames]
    assert times_s == pytest.approx(np.arange(COUNT) / RATE, abs=0.013 if name == "variable-rate" else 0.001)
    assert frame_times(saved(name), OPTIONS) == pytest.approx(times_s)
    tolerance = 4.5 if info.is_hdr else 3.5  # of 255
    for frame, original in zip(frames, FOOTAGE, strict=True):
        expected = np.dstack([grey(original)] * 3) if name == "grey" else original
        assert error(frame.rgb(WIDTH, HEIGHT), expected) < tolerance
        assert error(frame.thumbnail(), np.asarray(Image.fromarray(grey(original)).reduce(3))) < tolerance
        upright = frame.upright()
        assert (upright.width, upright.height, upright.rotation) == (info.width, info.height, 0)
        assert not upright.interlaced_frame
        if not info.is_hdr:
            assert error(upright.to_ndarray(width=WIDTH, height=HEIGHT, format="rgb24"), expected) < tolerance


@pytest.mark.parametrize("name", [name for name in FORMS if name != "clean"])
def test_every_form_gives_the_clean_files_maps(saved, name):
    def maps(path):
        with predict_frames(path, options=OPTIONS, size=(96, 54)) as stream:
            return [prediction.map.ravel() for prediction in stream]

    pairs = zip(maps(saved("clean")), maps(saved(name)), strict=True)
    assert np.mean([np.corrcoef(a, b)[0, 1] for a, b in pairs]) >= 0.95


@pytest.mark.parametrize("name", ["pq", "hlg", "10-bit"])
def test_upright_keeps_depth_and_colour(saved, name):
    frame = first_frame(saved(name))
    assert frame.upright().format.name == "yuv420p10le"
    assert frame.upright().color_trc == {"pq": 16, "hlg": 18, "10-bit": 2}[name]


def test_turning_keeps_a_format_with_uneven_chroma(tmp_path):
    settings = {"codec": "prores_ks", "pix_fmt": "yuv422p10le", "prepare": lambda s: s.set_display_rotation(90)}
    upright = first_frame(footage.clip(tmp_path / "a.mov", 1, **settings)).upright()
    assert (upright.format.name, upright.width, upright.height) == ("yuv422p10le", 90, 160)


def test_hdr_highlights_keep_their_order(tmp_path):
    ramp = np.repeat(np.linspace(0, 255 * (4000 / 203) ** (1 / 2.4), 64), 3).reshape(1, 64, 3).repeat(16, 0)
    row = first_frame(forms.pq(tmp_path, [ramp])).rgb(64, 16)[8, :, 1].astype(int)
    assert row[0] <= 3 and row[-1] >= 250
    assert np.diff(row).min() >= -1
    assert row[32] - row[20] > 5  # both are brighter than reference white


def test_interlaced_frames_lose_their_combing(tmp_path):
    fast = [footage.picture(0.2 + 0.15 * index, 0.5, WIDTH, HEIGHT) for index in range(5)]
    with open_video(forms.interlaced(tmp_path, fast)) as video:
        frames = list(video)
    assert error(frames[2].raw.to_ndarray(format="rgb24"), fast[2]) > 4
    for index in (0, 1, 2, 1, 3):  # in order and out of it
        assert error(grey(frames[index].upright().to_ndarray(format="rgb24")), grey(fast[index])) < 2.5
        assert error(grey(frames[index].rgb(WIDTH, HEIGHT)), grey(fast[index])) < 2.5


@pytest.mark.parametrize(
    ("suffix", "codec", "pix_fmt"),
    [(".mov", "png", "rgba"), (".mov", "prores_ks", "yuva444p10le"), (".webm", "libvpx-vp9", "yuva420p")],
)
def test_what_is_transparent_is_shown_black(tmp_path, suffix, codec, pix_fmt):
    picture = np.full((32, 96, 4), 200, np.uint8)
    picture[..., 3] = np.repeat([0, 128, 255], 32)
    frame = first_frame(footage.write_video(tmp_path / f"a{suffix}", [picture] * 2, codec=codec, pix_fmt=pix_fmt))
    for shown in frame.rgb(96, 32)[..., 1], frame.upright().to_ndarray(format="rgb24")[..., 1]:
        assert shown[16, 16::32].tolist() == pytest.approx([0, 100, 200], abs=4)
    assert frame.thumbnail()[18, 10::22].tolist() == pytest.approx([0, 100, 200], abs=4)


def test_shrinking_does_not_alias(tmp_path):
    stripes = np.zeros((540, 960, 3), np.uint8)
    stripes[:, ::3] = stripes[::3] = 255
    shown = first_frame(footage.write_video(tmp_path / "a.mkv", [stripes], codec="ffv1")).rgb(131, 73)
    assert shown[2:-2, 2:-2].std() < 3
    assert shown.mean() == pytest.approx(stripes.mean(), abs=2)


def test_untagged_hd_is_bt709(tmp_path):
    green = np.full((720, 1280, 3), (30, 200, 60), np.uint8)
    (stored,) = forms.as_yuv([green], format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
    stored.colorspace = 2
    frame = first_frame(footage.write_video(tmp_path / "a.y4m", [stored], codec="rawvideo"))
    assert frame.rgb(16, 16)[8, 8].tolist() == pytest.approx([30, 200, 60], abs=3)


@pytest.mark.parametrize(
    ("field", "value"), [("color_trc", 3), ("color_primaries", 0), ("colorspace", 3), ("colorspace", 10)]
)
def test_reserved_and_rare_colour_tags_are_no_obstacle(tmp_path, field, value):
    def prepare(stream):
        forms.tag(**{field: value})(stream)
        stream.codec_context.sample_aspect_ratio = 2

    flat = np.full((32, 32, 3), 120, np.uint8)
    frame = first_frame(footage.write_video(tmp_path / "a.mp4", [flat], prepare=prepare))
    assert frame.rgb(16, 16).mean() == pytest.approx(120, abs=3)
    assert frame.upright().width == 64


def test_a_frame_of_another_shape_gets_bars(tmp_path):
    parts = [footage.write_video(tmp_path / f"{w}.ts", [np.full((90, w, 3), 200, np.uint8)] * 3) for w in (160, 80)]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    with open_video(tmp_path / "both.ts") as video:
        last = list(video)[-1]
    for shown in last.rgb(160, 90), last.upright().to_ndarray(format="rgb24"):
        assert shown[45, [20, 80, 140], 0].tolist() == pytest.approx([0, 200, 0], abs=4)
    assert last.thumbnail()[18, [8, 32, 56]].tolist() == pytest.approx([0, 200, 0], abs=4)


@pytest.mark.parametrize("pix_fmt", ["yuv422p", "yuv411p", "nv12", "yuyv422", "rgb8", "gray16le", "gbrp", "rgb565le"])
def test_uncommon_pixel_formats(tmp_path, pix_fmt):
    picture = np.dstack([grey(footage.picture(width=92, height=52))] * 3)
    stored = av.VideoFrame.from_ndarray(picture).reformat(format=pix_fmt)
    frame = first_frame(footage.write_video(tmp_path / "a.nut", [stored], codec="rawvideo", pix_fmt=pix_fmt))
    expected = np.asarray(Image.fromarray(picture).resize((45, 27), Image.Resampling.BILINEAR))
    assert error(frame.rgb(45, 27), expected) < 12
    assert frame.thumbnail().mean() == pytest.approx(picture.mean(), abs=6)


def test_frames_may_be_converted_from_many_threads_after_closing(saved):
    with open_video(saved("pq")) as video:
        frames = list(video)
    expected = [frame.rgb(64, 36) for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(lambda frame: frame.rgb(64, 36), frames * 3)), expected * 3)
