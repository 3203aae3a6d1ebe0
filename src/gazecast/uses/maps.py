"""Writing maps as they come: to a NumPy file, a folder of grey pictures, one grey picture or a grey video."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from gazecast.errors import GazecastError
from gazecast.media import Frame, Video
from gazecast.media.writer import VideoWriter
from gazecast.media.writer_formats import CONTAINERS
from gazecast.predict.maps import Map, resize_map
from gazecast.uses.heat import Pixels, plane_arrays

MapsKind = Literal["array", "folder", "picture", "video"]
MapSink = Callable[[Map, Frame], None]
Size = tuple[int, int]

_SIGNATURE = ("Software", "gazecast maps")
_GREY_VIDEO_OPTIONS = {
    "libx264": {"crf": "14", "preset": "ultrafast", "threads": "2"},
    "libvpx-vp9": {"crf": "15", "deadline": "realtime", "cpu-used": "8"},
}


def maps_kind(path: str | Path) -> MapsKind:
    """What a name asks for. One with a trailing slash or no suffix is a folder, as is any folder that exists."""
    suffix = Path(path).suffix.lower()
    if str(path).endswith(("/", os.sep)) or not suffix:
        return "folder"
    if suffix in (".npy", ".png", *CONTAINERS):
        return "array" if suffix == ".npy" else "picture" if suffix == ".png" else "video"
    if os.path.isdir(path):
        return "folder"
    raise GazecastError(f"{path}: maps go to FILE.npy, a folder such as DIR/, or a video ({', '.join(CONTAINERS)})")


@contextmanager
def array_maps(path: Path, size: Size) -> Iterator[MapSink]:
    """A float32 array of shape (frames, height, width)."""
    count = 0

    def write(map: Map, _: Frame) -> None:
        nonlocal count
        file.write(np.ascontiguousarray(map if map.shape[::-1] == size else resize_map(map, *size), "<f4").data)
        count += 1

    with path.open("wb") as file:
        _write_header(file, 0, size)
        yield write
        file.seek(0)
        _write_header(file, count, size)  # NumPy pads a header so that its first axis can grow in place


@contextmanager
def folder_maps(folder: Path, size: Size) -> Iterator[MapSink]:
    """0001.png, 0002.png and so on, as in DHF1K. Past 9999 frames all names get longer, so that they still sort."""
    count, grey = 0, _Greys(size)

    def write(map: Map, _: Frame) -> None:
        nonlocal count
        count += 1
        _save_png(grey.pixels(map), folder / f"{count:04}.png")

    yield write
    digits = len(str(count))
    if digits > 4:
        for number in range(1, 10 ** (digits - 1)):
            (folder / f"{number:04}.png").rename(folder / f"{number:0{digits}}.png")


@contextmanager
def picture_map(path: Path, size: Size) -> Iterator[MapSink]:
    """The grey picture of a still picture's one map."""
    yield lambda map, _: _save_png(_Greys(size).pixels(map), path)


@contextmanager
def video_maps(path: Path, size: Size, video: Video) -> Iterator[MapSink]:
    """A silent grey video with the timing of `video`."""
    grey = _Greys((size[0] + size[0] % 2, size[1] + size[1] % 2))
    options = _GREY_VIDEO_OPTIONS[CONTAINERS[path.suffix.lower()].video_encoder]
    with VideoWriter(path, video, options=options, sound=False) as writer:
        yield lambda map, frame: writer.write(grey.frame(map), frame)


def is_our_map(path: Path) -> bool:
    """Whether gazecast wrote this file into a folder of maps."""
    if not (_has_map_name(path) and path.is_file() and not path.is_symlink()):
        return False
    with path.open("rb") as file:
        return "\0".join(_SIGNATURE).encode() in file.read(128)


def check_no_foreign_pictures(folder: Path) -> None:
    """Numbered pictures from elsewhere would be overwritten by maps, or later be read as some of them."""
    for path in folder.iterdir() if folder.is_dir() else ():
        if _has_map_name(path) and not is_our_map(path):
            raise GazecastError(f"{folder}: holds {path.name}, which gazecast didn't write; choose another folder")


def _has_map_name(path: Path) -> bool:
    return path.suffix.lower() == ".png" and path.stem.isdecimal()


class _Greys:
    """Maps as 8-bit grey of one size, from black at no attention to white at each map's peak."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._scaler = VideoReformatter()

    def frame(self, map: Map) -> av.VideoFrame:
        small = av.VideoFrame.from_ndarray((map * (255 / map.max()) + 0.5).astype(np.uint8), "gray")
        return self._scaler.reformat(small, *self._size, interpolation="BILINEAR", threads=1)

    def pixels(self, map: Map) -> Pixels:
        return plane_arrays(self.frame(map))[0]


def _save_png(grey: Pixels, path: Path) -> None:
    signature = PngInfo()
    signature.add_text(*_SIGNATURE)
    Image.fromarray(grey).save(path, "PNG", pnginfo=signature, compress_level=1)


def _write_header(file: BinaryIO, count: int, size: Size) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (count, *size[::-1])})
