"""Finding cuts on the frame where they happen, from thumbnails, with no look-ahead."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Grey = NDArray[np.float32]

_BLANK_RANGE = 12  # Grey levels between the darkest and brightest of a frame that shows nothing.
_DARK = 32
_LEAST_CHANGE = 2.5  # Mean change in grey levels below which nothing is looked into.
_JUMP = 1.4  # A cut changes the picture this many times as much as the frames before it did.
_MEMORY_S = 0.25  # How fast the recent change is forgotten. It spans repeated frames, as in animation.
_FLASH_S = 0.25
_SAME_SHOT = 0.6
_BLOCKS = (3, 4)
_REACH = (5, 9)  # Of the search for motion, in thumbnail pixels down and across.


class Cuts(NamedTuple):
    """What the detector remembers. Start with `Cuts()`, call `after` with every frame, and read `is_cut`."""

    is_cut: bool = False
    previous: Grey | None = None
    time_s: float = 0.0
    recent_change: float = 0.0
    shown: Grey | None = None  # The last frame that was not blank,
    shown_s: float = -math.inf  # and its time.

    def after(self, thumbnail: NDArray[np.uint8], time_s: float) -> "Cuts":
        """Take in the next frame, in grey at about 64 × 36. The first frame is not a cut."""
        grey = thumbnail.astype(np.float32)
        is_blank = int(thumbnail.max()) - int(thumbnail.min()) < _BLANK_RANGE
        shown, shown_s = (self.shown, self.shown_s) if is_blank else (grey, time_s)
        if self.previous is None or self.previous.shape != grey.shape:
            return Cuts(self.previous is not None, grey, time_s, 0.0, None if is_blank else grey, shown_s)
        change = float(np.abs(grey - self.previous).sum()) / grey.size
        recent = self.recent_change * math.exp(-abs(time_s - self.time_s) / _MEMORY_S)
        is_cut = False
        if not is_blank and self.shown is not None and change > max(_LEAST_CHANGE, _JUMP * recent):
            is_cut = likeness(self.shown, grey) < _SAME_SHOT
        return Cuts(is_cut, grey, time_s, recent if is_cut else max(recent, change), shown, shown_s)


def likeness(before: Grey, after: Grey) -> float:
    """How well the blocks of one thumbnail are found in another, up to 1, whatever their motion and lighting."""
    (down, across), (rows, columns) = _REACH, _BLOCKS
    height, width = after.shape[0] // rows, after.shape[1] // columns
    padded = np.pad(before, ((down, down), (across, across)), "edge")
    scores = []
    for top in range(0, rows * height, height):
        for left in range(0, columns * width, width):
            block = after[top : top + height, left : left + width].ravel()
            area = padded[top : top + height + 2 * down, left : left + width + 2 * across]
            shifted = sliding_window_view(area, (height, width)).reshape(-1, block.size)
            block, shifted = block - block.mean(), shifted - shifted.mean(axis=1, keepdims=True)
            scores.append(np.max(shifted @ block / (np.linalg.norm(shifted, axis=1) * np.linalg.norm(block) + 1e-3)))
    return float(np.mean(scores))
