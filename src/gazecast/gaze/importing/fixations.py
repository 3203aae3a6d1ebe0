"""Finds fixations in raw samples, by dispersion (I-DT, Salvucci and Goldberg 2000).

Dispersion suits video better than velocity: an eye that follows a moving object gives a chain of short fixations
along its path, where a velocity threshold gives one long fixation at the path's middle.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

DISPERSION_WIDTHS = 1 / 30  # about a degree, when the video spans 30°
LONGEST_GAP_S = 0.075  # a longer loss is a blink, and ends a fixation
_SMOOTHING_S = 0.02
NO_FIXATION = -1


def sample_interval(time_s: np.ndarray) -> float:
    """The usual time between sorted samples, or 0 if there is none."""
    steps = np.diff(time_s)
    steps = steps[steps > 0]
    if not len(steps):
        return 0.0
    # The mean of the ordinary steps undoes rounding: 60 Hz in whole milliseconds steps by 17, 17, 16.
    return float(steps[steps < 1.5 * np.median(steps)].mean())


def find_fixations(
    time_s: np.ndarray, x: np.ndarray, y: np.ndarray, *, dispersion: float, shortest_s: float
) -> np.ndarray:
    """The number of the fixation that each sample belongs to, or NO_FIXATION. Samples are valid and in order.

    A fixation is a run of at least `shortest_s` that fits in a square of side `dispersion`.
    """
    found = np.full(len(time_s), NO_FIXATION)
    if not (interval_s := sample_interval(time_s)):
        return found
    # A median over 20 ms, and at least three samples, removes spikes but keeps the edges of saccades.
    taps = max(3, round(_SMOOTHING_S / interval_s) | 1)
    fewest = max(2, math.ceil(shortest_s / interval_s - 1e-6))
    gaps = np.flatnonzero(np.diff(time_s) > max(LONGEST_GAP_S + interval_s, 1.5 * interval_s)) + 1
    count = 0
    for begin, end in zip([0, *gaps], [*gaps, len(time_s)], strict=True):
        if end - begin >= fewest:
            points = np.array([median_filter(axis[begin:end], taps, mode="nearest") for axis in (x, y)])
            for first, stop in _compact_runs(points, dispersion, fewest):
                found[begin + first : begin + stop] = count
                count += 1
    return found


def _compact_runs(points: np.ndarray, dispersion: float, fewest: int) -> list[tuple[int, int]]:
    """Greedy, left to right: (first, stop) of runs of at least `fewest` of the (2, n) points."""
    ahead = {"size": fewest, "origin": -(fewest // 2)}
    spread = (maximum_filter1d(points, **ahead) - minimum_filter1d(points, **ahead)).max(axis=0)
    starts = np.flatnonzero(spread[: points.shape[1] - fewest + 1] <= dispersion)
    runs: list[tuple[int, int]] = []
    stop = 0
    while (place := starts.searchsorted(stop)) < len(starts):
        first, reach = int(starts[place]), 8 * fewest
        while True:
            window = points[:, first : first + reach]
            spread = (np.maximum.accumulate(window, axis=1) - np.minimum.accumulate(window, axis=1)).max(axis=0)
            stop = first + int(spread.searchsorted(dispersion, side="right"))
            if stop < first + reach:
                break
            reach *= 4
        runs.append((first, stop))
    return runs
