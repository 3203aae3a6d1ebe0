"""What a source's name says about it."""

import re
from pathlib import Path

PICTURE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff"}
    | {".webp", ".dpx", ".exr"}
)
VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".ivf", ".m2t", ".m2ts", ".m4v", ".mk3d"}
    | {".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob"}
    | {".webm", ".wmv", ".wtv", ".y4m", ".264", ".265", ".h264", ".h265", ".hevc", ".m1v", ".m2v", ".mjpeg", ".obu"}
)
STANDARD_INPUT = "-"

_ADDRESS = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)
_CAMERA = re.compile(r"(?:camera:|(?=/dev/video\d+$))(.+)")


def scheme_of(source: str | Path) -> str | None:
    """The protocol of a network address. A `Path` is always a file."""
    match = _ADDRESS.match(source) if isinstance(source, str) else None
    return match[1].lower() if match else None


def camera_of(source: str | Path) -> str | None:
    """The device in `camera:DEVICE` or `/dev/videoN`, unless a file has that very name."""
    match = _CAMERA.fullmatch(str(source))
    return match[1] if match and not Path(source).is_file() else None


def display_name(source: str | Path) -> str:
    """The source's name for messages and reports, without an address's password or query, which may hold a key."""
    if scheme_of(source):
        return re.sub(r"(?<=://)[^/]*@", "", str(source)).partition("?")[0]
    return "standard input" if str(source) == STANDARD_INPUT else str(source)
