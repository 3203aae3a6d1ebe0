"""Painting a map over a picture as heat: clear where nobody looks, through purple and red, to yellow at the peak."""

import math

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]

# Share of the frame's peak, then red, green, blue and opacity. The peak stays clear enough to show what lies under it.
_STOPS = np.array(
    [
        (0.06, 60, 20, 200, 0),
        (0.18, 110, 20, 220, 80),
        (0.38, 225, 25, 130, 115),
        (0.60, 255, 80, 20, 130),
        (0.82, 255, 175, 0, 135),
        (1.00, 255, 245, 70, 135),
    ]
)
HEAT_RGBA: Pixels = np.stack(
    [np.interp(np.linspace(0, 1, 256), _STOPS[:, 0], channel).round() for channel in _STOPS.T[1:]], axis=1
).astype(np.uint8)
"""The colour and opacity of each of the 256 levels that `heat_levels` gives."""

_FIRST_VISIBLE_LEVEL = int(np.argmax(HEAT_RGBA[:, 3] > 0))
_BOX_STEP = 4  # cells; a box that seldom changes size lets the scaler keep its filters


def heat_levels(map: NDArray) -> Pixels:
    """A map stretched over 0 to 255. A flat map singles nothing out, so it has no heat."""
    lowest, highest = map.min(), map.max()
    if highest - lowest <= 1e-3 * highest:
        return np.zeros(map.shape, np.uint8)
    return ((map - lowest) * (255 / (highest - lowest)) + 0.5).astype(np.uint8)


def heat_picture(rgb: Pixels, map: NDArray) -> Pixels:
    """A copy of an RGB picture of shape (height, width, 3), with a map of any size painted over it."""
    picture = Image.fromarray(rgb)
    heat = Image.fromarray(heat_levels(map)).resize(picture.size, Image.Resampling.BICUBIC)
    heat.putpalette(HEAT_RGBA.tobytes(), "RGBA")
    layer = heat.convert("RGBA")
    picture.paste(layer, mask=layer)
    return np.array(picture)


def plane_arrays(frame: av.VideoFrame) -> list[Pixels]:
    """Views of an 8-bit planar frame's planes, without their padding."""
    return [
        np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]  # type: ignore[call-overload]
        for plane in frame.planes
    ]


class YuvPainter:
    """Paints heat straight into 8-bit 4:2:0 planes.

    Colours are looked up at the map's size, and only the box that holds any heat is enlarged and blended, so most
    pixels cost nothing and the rest cost three integer operations.
    """

    def __init__(self, matrix: int, color_range: int) -> None:
        colours = av.VideoFrame.from_ndarray(np.repeat(HEAT_RGBA[np.newaxis, :, :3], 2, axis=0), "rgb24")
        colours.colorspace = matrix  # the result inherits this tag, and is converted to suit it
        yuv = colours.reformat(format="yuv444p", dst_color_range=color_range or ColorRange.MPEG)
        opacity = HEAT_RGBA[:, 3].astype(np.uint16)
        premultiplied = [(plane[0] * opacity + 128) >> 8 for plane in plane_arrays(yuv)]
        self._table = np.stack([*premultiplied, opacity]).astype(np.uint8)
        self._scaler = VideoReformatter()

    def paint(self, luma: Pixels, blue: Pixels, red: Pixels, map: NDArray) -> None:
        """Blend `map` over the whole of the given planes, in place."""
        levels = heat_levels(map)
        if not levels.any():
            return
        map_rows, rows = _span(levels.max(axis=1), luma.shape[0] // 2)
        map_columns, columns = _span(levels.max(axis=0), luma.shape[1] // 2)
        height, width = 2 * (rows.stop - rows.start), 2 * (columns.stop - columns.start)
        if not height or not width:
            return
        levels = levels[map_rows, map_columns]
        small = av.VideoFrame(levels.shape[1], levels.shape[0], "yuva444p")
        for plane, table in zip(plane_arrays(small), self._table, strict=True):
            plane[:] = table[levels]
        layer = self._scaler.reformat(small, width, height, "yuva420p", interpolation="BILINEAR", threads=1)
        *colours, opacity = plane_arrays(layer)
        _blend(luma[2 * rows.start : 2 * rows.stop, 2 * columns.start : 2 * columns.stop], colours[0], opacity)
        opacity = np.ascontiguousarray(opacity[::2, ::2])
        _blend(blue[rows, columns], colours[1], opacity)
        _blend(red[rows, columns], colours[2], opacity)


def _span(highest: Pixels, samples: int) -> tuple[slice, slice]:
    """The cells along one axis that hold heat, with a clear one on each side, and the chroma samples under them."""
    hot, cells = np.flatnonzero(highest >= _FIRST_VISIBLE_LEVEL), len(highest)
    first = max((hot[0] - 1) // _BOX_STEP * _BOX_STEP, 0)
    stop = min(math.ceil((hot[-1] + 2) / _BOX_STEP) * _BOX_STEP, cells)
    return slice(first, stop), slice(round(first * samples / cells), round(stop * samples / cells))


def _blend(under: Pixels, premultiplied: Pixels, opacity: Pixels) -> None:
    hidden = np.multiply(under, opacity, dtype=np.uint16)
    hidden += 128
    hidden >>= 8
    under -= hidden.astype(np.uint8)
    under += premultiplied
