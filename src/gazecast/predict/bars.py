"""Finding the picture between black bars."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

_BLACK = 24  # The brightest that a bar gets: video black taken for full range is 16, and encoders add noise.
_STEP = 10  # How much brighter than its bar a pixel must be to count towards a straight edge.
_THINNEST = 0.015  # Of the frame. Thinner edges draw no attention, and aren't worth a second scaling.
_SMALLEST_AREA = 0.17  # A 2.39:1 film in a 9:16 frame fills 0.235 of it.
_CLEAR_EDGE = 0.9  # The lit share of an edge that proves a bar with none opposite,
_PAIRED_EDGE = 0.3  # and that which proves a pair of equal bars.


class Box(NamedTuple):
    """A part of a frame, as shares of its width and height from the top left."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def slices(self, width: int, height: int) -> tuple[slice, slice]:
        """The rows and columns that the box covers in a frame of this size: at least one of each."""
        top, left = min(round(self.top * height), height - 1), min(round(self.left * width), width - 1)
        return (
            slice(top, max(round(self.bottom * height), top + 1)),
            slice(left, max(round(self.right * width), left + 1)),
        )


WHOLE = Box()


class Scalable(Protocol):
    """A frame that can be had at any size, as `gazecast.media.Frame` can."""

    def rgb(self, width: int, height: int, view: str = ...) -> Pixels: ...


def crop(frame: Scalable, box: Box, width: int, height: int, view: str = "left") -> Pixels:
    """The part of a frame within `box`, scaled to (height, width, 3)."""
    full_width, full_height = round(width / box.width), round(height / box.height)
    left = min(round(box.left * full_width), full_width - width)
    top = min(round(box.top * full_height), full_height - height)
    return np.ascontiguousarray(frame.rgb(full_width, full_height, view)[top : top + height, left : left + width])


def find_picture(rgb: Pixels) -> Box:
    """The picture within one frame's bars, given the frame at about the network's size. `WHOLE` if it proves none.

    Darkness alone is no proof. A bar ends in a straight, sharp edge, and mostly has its equal opposite.
    """
    if all(edge.max() > _BLACK for edge in (rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1])):
        return WHOLE
    light = np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
    lit_rows, lit_columns = np.flatnonzero(light.max(axis=1) > _BLACK), np.flatnonzero(light.max(axis=0) > _BLACK)
    if not lit_rows.size:
        return WHOLE
    top, bottom = _between_bars(light, lit_rows[0], lit_rows[-1] + 1)
    left, right = _between_bars(light.T, lit_columns[0], lit_columns[-1] + 1)
    box = Box(left, top, right, bottom)
    # A bright thing on a black ground also has straight edges, but is neither large nor framed all round.
    if box.width * box.height < _SMALLEST_AREA:
        return WHOLE
    return box


def _between_bars(light: Pixels, first: int, end: int) -> tuple[float, float]:
    """Where the picture starts and ends, as shares of the height, given that rows `first` to `end` hold all light."""
    rows = len(light)
    before, after = _edge_share(light, first), _edge_share(light[::-1], rows - end)
    is_pair = abs(first - (rows - end)) <= 1 + rows // 100 and max(before, after) >= _PAIRED_EDGE
    start = first / rows if is_pair or before >= _CLEAR_EDGE else 0.0
    stop = end / rows if is_pair or after >= _CLEAR_EDGE else 1.0
    return float(start), float(stop)


def _edge_share(light: Pixels, thickness: int) -> float:
    """The share of the edge below a dark band at the top along which the brightness steps up at once."""
    if thickness < max(2, _THINNEST * len(light)) or thickness + 1 >= len(light):
        return 0.0
    # The rows next to the edge are left out, as scaling mixes bar and picture in them.
    bar = light[: thickness - 1]
    if bar[-1].mean() - bar[0].mean() > 3:
        return 0.0  # It brightens towards the picture: a vignette or a night sky.
    return float(np.mean(light[thickness + 1] > int(bar.max()) + _STEP))


@dataclass(frozen=True)
class Bars:
    """Where the picture lies as a video goes on. It moves seldom, since each move restarts the network's state."""

    box: Box = WHOLE
    is_settled: bool = False  # Bars were proved or disproved in this shot, so no new ones are looked for.

    def after(self, rgb: Pixels, *, is_new_shot: bool) -> "Bars":
        """Take in a frame. Bars stay, through dark scenes and cuts alike, until something lights up in them."""
        kept = self._still_black(rgb)
        if is_new_shot or not self.is_settled:
            found = find_picture(rgb)
            if found != WHOLE:
                return Bars(found, is_settled=True)
        return Bars(kept, is_settled=not is_new_shot and (self.is_settled or kept != self.box))

    def _still_black(self, rgb: Pixels) -> Box:
        if self.box == WHOLE:
            return WHOLE
        rows, columns = self.box.slices(rgb.shape[1], rgb.shape[0])
        # A margin of two pixels allows for scaling and ringing at the edge.
        bars = (
            rgb[:, : max(columns.start - 2, 0)],
            rgb[: max(rows.start - 2, 0)],
            rgb[:, columns.stop + 2 :],
            rgb[rows.stop + 2 :],
        )
        sides = zip(bars, self.box, WHOLE, strict=True)
        return Box(*(edge if bar.max(initial=0) > _BLACK + _STEP else side for bar, side, edge in sides))
