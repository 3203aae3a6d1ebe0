"""Bringing a prediction to the scoring grid."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gazecast.gaze.density import gaussian_profiles
from gazecast.gaze.metrics import Map, Spots

Floats = NDArray[np.floating]

# Rounding moves AUC by a few hundredths of the share of the map that ties with the gaze.
_WIDE_PLATEAU = 0.05


class Resized(Map):
    """A prediction on the scoring grid."""

    def __init__(self, stored: NDArray, shape: tuple[int, int]) -> None:
        super().__init__(to_grid(stored, shape))
        self._stored = stored

    def as_ranked(self, points: Spots) -> Map:
        """The map that the default protocol ranks, which is SciPy's `zoom` of it, divided by its sum.

        Their rounding breaks up a plateau, unless it is at zero. Only where the gaze lies on a wide one does that
        matter enough to pay for the slower resizing.
        """
        if self.is_flat or self._stored.shape == self.shape:
            return self
        seen = self.values[points.all]
        ties = self.ascending.searchsorted(seen, "right") - self.ascending.searchsorted(seen)
        if ties[seen != 0].sum() <= _WIDE_PLATEAU * len(seen) * self.values.size:
            return self
        from scipy.ndimage import zoom

        factors = np.divide(self.shape, self._stored.shape)
        zoomed = zoom(self._stored.astype(float), factors, order=1, mode="nearest", grid_mode=True)
        return Map(zoomed / (abs(zoomed.sum()) or 1))


def to_grid(values: NDArray, shape: tuple[int, int]) -> Floats:
    """Bilinear between cell centres, with no averaging when it shrinks: SciPy's `zoom(order=1, grid_mode=True)`.

    `predict.resize_map` would average and round to float32, and so change the scores of large or steep maps.
    """
    dtype = np.dtype(np.float64 if values.dtype == np.float64 else np.float32)
    # Whole rows are the quick ones to gather, so columns are gathered while there are few rows.
    for axis in (1, 0) if values.shape[0] < shape[0] else (0, 1):
        if values.shape[axis] != shape[axis]:
            before, after, weight = _neighbours(values.shape[axis], shape[axis], dtype)
            low, high = (values.take(cells, axis).astype(dtype, copy=False) for cells in (before, after))
            # In this form equal neighbours give exactly their value, so ties stay ties.
            high -= low
            high *= weight if axis else weight[:, None]
            high += low
            values = high
    return values.astype(dtype, copy=False)


@lru_cache(maxsize=64)
def _neighbours(source: int, target: int, dtype: np.dtype) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    centres = np.clip((np.arange(target) + 0.5) * source / target - 0.5, 0, source - 1)
    before = centres.astype(np.intp)
    return before, np.minimum(before + 1, source - 1), (centres - before).astype(dtype)


def smoothed_to_grid(values: NDArray, shape: tuple[int, int]) -> Floats:
    """As LEDOV's scorer has it: 8 bits, enlarged, blurred with zeros beyond the edge, and scaled to 0..1."""
    if values.min() == values.max():
        return np.zeros(shape, np.float32)
    levels = (values if values.dtype == np.uint8 else to_256_levels(values)).astype(np.float32)
    down, across = (_enlarge_and_blur(levels.shape[axis], shape[axis], shape[0]) for axis in (0, 1))
    return _unit_range(np.linalg.multi_dot([down, levels, across.T]))


def to_256_levels(values: NDArray) -> Floats:
    return np.rint(_unit_range(values) * 255)


def _unit_range(values: NDArray) -> Floats:
    low, high = float(values.min()), float(values.max())
    return (values - low) / ((high - low) or 1)


@lru_cache(maxsize=8)
def _enlarge_and_blur(source: int, target: int, height: int) -> Floats:
    """Both steps along one axis as one matrix, so that the blur never runs at full size."""
    blur = gaussian_profiles(np.arange(target), target, max(1, round(height / 30)), radius=round(height / 7.5) // 2)
    return blur @ to_grid(np.eye(source, dtype=np.float32), (target, source))
