"""Finds fixations in raw samples, by dispersion (I-DT, Salvucci and Goldberg 2000).

Dispersion suits video better than velocity: an eye that follows a moving object gives a chain of short fixations
along its path, where a velocity threshold gives one long fixation at the path's middle.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

DISPERSION_WIDTHS = 1 / 30  # about a degree, when the video spans 30°
LONGEST_GAP_S = 0.075  # a longer loss is a blink, and ends a fixation
_SMOOTHING_S = 0.02
_SORTED_AT_ONCE = 4096  # windows, so that their copy stays in the cache
NO_FIXATION = -1


def sample_interval(time_s: np.ndarray) -> float:
    """The usual time between sorted samples, or 0 if there is none."""
    steps = np.diff(time_s)
    steps = steps[steps > 0]
    if not len(steps):
        return 0.0
    # The mean of the ordinary steps undoes rounding: 60 Hz in whole milliseconds steps by 17, 17, 16.
    is_steady = steps.max() < 1.5 * steps.min()
    return float((steps if is_steady else steps[steps < 1.5 * np.median(steps)]).mean())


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
            points = np.array([_running_median(axis[begin:end], taps) for axis in (x, y)])
            for first, stop in _compact_runs(points, dispersion, fewest):
                found[begin + first : begin + stop] = count
                count += 1
    return found


def _running_median(values: np.ndarray, taps: int) -> np.ndarray:
    """The median of an odd number of values around each, with the ends repeated. It spares importing SciPy."""
    half = taps // 2
    padded = np.concatenate([values[:1].repeat(half), values, values[-1:].repeat(half + len(values) % 2)])
    # Two neighbouring windows share all but one value, and each median is that one held between the middle two.
    shared = sliding_window_view(padded[1:-1], taps - 1)[::2]
    low, high = middle = np.empty((2, len(shared)))
    for first in range(0, len(shared), _SORTED_AT_ONCE):
        block = slice(first, first + _SORTED_AT_ONCE)
        middle[:, block] = np.sort(shared[block])[:, half - 1 : half + 1].T
    medians = [np.minimum(np.maximum(own, low), high) for own in (padded[:-taps:2], padded[taps::2])]
    return np.column_stack(medians).ravel()[: len(values)]


def _compact_runs(points: np.ndarray, dispersion: float, fewest: int) -> Iterator[tuple[int, int]]:
    """Greedy, left to right: (first, stop) of runs of at least `fewest` of the (2, n) points."""
    highest, lowest = (_ahead(extreme, points, fewest) for extreme in (np.maximum, np.minimum))
    is_compact = np.maximum(*(highest - lowest)) <= dispersion
    # A run lies within a stretch of compact windows, and most stretches fit the square whole.
    edges = np.flatnonzero(np.diff(is_compact, prepend=False, append=False))
    inner = edges[edges < len(is_compact)]
    spreads = np.maximum.reduceat(highest, inner, axis=1) - np.minimum.reduceat(lowest, inner, axis=1)
    fits = spreads[:, ::2].max(axis=0) <= dispersion
    stop = 0
    for begin, end, is_whole in zip(edges[::2].tolist(), (edges[1::2] + fewest - 1).tolist(), fits, strict=True):
        while (first := max(begin, stop)) + fewest <= end:
            stop = end if is_whole else first + _compact_length(points[:, first:end], dispersion, 8 * fewest)
            yield first, stop


def _ahead(extreme: np.ufunc, points: np.ndarray, size: int) -> np.ndarray:
    """The extreme of each whole window of `size` points, by doubling the windows."""
    covered = 1
    while step := min(covered, size - covered):
        points, covered = extreme(points[:, :-step], points[:, step:]), covered + step
    return points


def _compact_length(points: np.ndarray, dispersion: float, guess: int) -> int:
    """How many of the first points fit the square."""
    window = points[:, :guess]
    spread = (np.maximum.accumulate(window, axis=1) - np.minimum.accumulate(window, axis=1)).max(axis=0)
    length = int(spread.searchsorted(dispersion, side="right"))
    return length if length < guess else _compact_length(points, dispersion, 4 * guess)
