"""Still pictures, and folders of numbered frames."""

import footage
import numpy as np
import pytest
from PIL import Image

from gazecast.errors import GazecastError
from gazecast.media import ReadOptions, frame_times, open_video

PICTURE = footage.picture(0.25, 0.3)
# How a camera stores the picture for each EXIF orientation, from the table in CIPA DC-008.
STORED = {
    1: PICTURE,
    2: PICTURE[:, ::-1],
    3: PICTURE[::-1, ::-1],
    4: PICTURE[::-1],
    5: PICTURE.transpose(1, 0, 2),
    6: np.rot90(PICTURE, 1),
    7: PICTURE[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(PICTURE, -1),
}


def shown(path):
    with open_video(path) as video:
        (frame,) = video
        assert video.info.is_picture
        return frame.rgb(video.info.width, video.info.height).astype(float)


def save_frames(folder, names):
    for level, name in enumerate(names):
        Image.new("RGB", (16, 16), (10 * level,) * 3).save(folder / name)
    return folder


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).save(tmp_path / f"a{suffix}", exif=exif)
    assert np.abs(shown(tmp_path / f"a{suffix}") - PICTURE).mean() < 3


@pytest.mark.parametrize(
    ("name", "mode", "format"),
    [
        ("100%d.JPG", "CMYK", None),
        ("a.png", "P", None),
        ("a.bmp", "RGB", None),
        ("a.gif", "P", None),
        ("really a png.jpg", "RGBA", "PNG"),
        ("download", "RGB", "JPEG"),
    ],
)
def test_picture_formats(tmp_path, name, mode, format):
    Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, format)
    assert np.abs(shown(tmp_path / name) - PICTURE).mean() < 3


def test_sixteen_bit_grey_is_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.full((8, 8), 32768, np.uint16)).save(tmp_path / "a.png")
    assert shown(tmp_path / "a.png") == pytest.approx(128, abs=1)


@pytest.mark.parametrize("size", [(1, 1), (3, 1), (1, 500)])
def test_tiny_pictures(tmp_path, size):
    Image.new("RGB", size, (90, 90, 90)).save(tmp_path / "a.png")
    with open_video(tmp_path / "a.png") as video:
        (frame,) = video
    assert frame.rgb(384, 224).astype(int) == pytest.approx(90, abs=1)
    assert frame.thumbnail().astype(int) == pytest.approx(90, abs=1)


@pytest.mark.parametrize("name", ["a.gif", "a.png"])
def test_an_animation_is_a_video(tmp_path, name):
    first, *rest = map(Image.fromarray, footage.pictures(3, rate=2))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[100, 300, 100])
    assert frame_times(tmp_path / name) == pytest.approx([0, 0.1, 0.4])


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_cut_picture_is_refused(tmp_path, name):
    Image.fromarray(PICTURE).save(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1200])
    with pytest.raises(GazecastError, match="damaged"):
        open_video(tmp_path / name)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    save_frames(tmp_path, [f"take2_{number}.png" for number in range(8, 20)] + ["cover.png", "._take2_9.png"])
    (tmp_path / "notes.txt").write_text("take 2")
    with open_video(tmp_path, ReadOptions(rate=10, start_s=0.3, end_s=0.9)) as video:
        assert (video.info.is_picture, video.info.frame_count) == (False, 6)
        assert [int(frame.rgb(4, 4)[0, 0, 0]) for frame in video] == pytest.approx([30, 40, 50, 60, 70, 80], abs=1)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cover.png"], "no numbered pictures"),
        (["1.png", "2.png", "4.png"], "missing between 2.png and 4.png"),
        (["1.png", "1.jpg", "2.png"], "the same number"),
        (["a1.png", "a2.png", "b1.png", "b2.png"], "different sequences"),
    ],
)
def test_a_folder_that_is_not_one_sequence(tmp_path, names, message):
    with pytest.raises(GazecastError, match=message):
        open_video(save_frames(tmp_path, names))


def test_a_broken_frame_in_a_folder_is_named(tmp_path):
    save_frames(tmp_path, ["1.png", "2.png", "3.png", "4.png"])
    (tmp_path / "3.png").write_bytes(b"")
    with pytest.raises(GazecastError, match=r"after 2 frames: .*3\.png"):
        list(open_video(tmp_path))
    assert len(list(open_video(tmp_path, ReadOptions(keep_partial=True)))) == 2


def test_a_heif_picture_that_ffmpeg_reads_is_a_picture(tmp_path):
    Image.fromarray(footage.picture()).save(tmp_path / "photo.heif", "AVIF")
    with open_video(tmp_path / "photo.heif") as video:
        assert video.info.is_picture and len(list(video)) == 1
