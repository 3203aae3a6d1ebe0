"""The track: for each frame, the point most looked at and how concentrated attention is."""

from typing import TYPE_CHECKING, TextIO

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from gazecast.media import VideoInfo
    from gazecast.predict import Prediction


def peak_point(map: NDArray) -> tuple[float, float]:
    """The (x, y) of a map's peak, from 0 to 1 across and down, finer than its cells. A flat map gives the centre."""
    row, column = np.unravel_index(map.argmax(), map.shape)
    if map[row, column] == map.min():
        return 0.5, 0.5
    return _refine(map[row], int(column)), _refine(map[:, column], int(row))


def concentration(map: NDArray) -> float:
    """From 0 for attention spread evenly to nearly 1 for a single point.

    It is the share of the picture that attention leaves out, taking the area that it covers to be exp(entropy).
    """
    shares = map[map > 0]
    covered_cells = np.exp(-(shares * np.log(shares)).sum(dtype=np.float64))
    return max(1 - float(covered_cells) / map.size, 0.0)


def _refine(line: NDArray, index: int) -> float:
    """The top of the parabola through the highest cell and its neighbours."""
    offset = 0.0
    if 0 < index < len(line) - 1:
        before, peak, after = line[index - 1 : index + 2].tolist()
        if before + after < 2 * peak:
            offset = (before - after) / (2 * (before + after - 2 * peak))
    return (index + 0.5 + offset) / len(line)


class TrackWriter:
    """Writes one CSV row for each prediction, with x and y in pixels of one view as displayed."""

    def __init__(self, file: TextIO, info: "VideoInfo") -> None:
        self._file, self._info = file, info
        file.write("frame,time_s,x,y,concentration\n")

    def write(self, prediction: "Prediction") -> None:
        frame, (x, y) = prediction.frame, peak_point(prediction.map)
        point = f"{x * self._info.width:.1f},{y * self._info.height:.1f}"
        self._file.write(f"{frame.index},{frame.time_s:.6f},{point},{concentration(prediction.map):.4f}\n")
        if self._info.is_live:
            self._file.flush()
