"""Density maps: gaze points blurred by a Gaussian on a grid."""

from collections import Counter
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

GRID_WIDTH = 320
SIGMA = 8.0  # cells of that grid, so 1/40 of the picture's width
CUT_SIGMAS = 4.0


def grid_shape(width: float, height: float, grid_width: int = GRID_WIDTH) -> tuple[int, int]:
    """The (rows, columns) of a grid `grid_width` wide with the picture's proportions."""
    return max(1, round(grid_width * height / width)), grid_width


def grid_cells(
    x: ArrayLike, y: ArrayLike, width: float, height: float, shape: tuple[int, int]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The (rows, columns) of the cells that hold points given in pixels of a `width` × `height` picture."""
    rows = (np.asarray(y) * shape[0] / height).astype(np.intp)
    columns = (np.asarray(x) * shape[1] / width).astype(np.intp)
    return np.minimum(rows, shape[0] - 1), np.minimum(columns, shape[1] - 1)


def gaussian_profiles(
    centres: ArrayLike, length: int, sigma: float, radius: float | None = None
) -> NDArray[np.float32]:
    """One row per centre: a Gaussian of peak 1 over `length` cells, cut beyond `radius` (4σ by default)."""
    offsets = np.arange(length, dtype=np.float32) - np.asarray(centres, np.float32)[:, None]
    inside = np.abs(offsets) <= _reach(sigma, radius)
    return np.exp(offsets * offsets * np.float32(-0.5 / sigma**2), where=inside, out=np.zeros_like(offsets))


def density(
    rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int], sigma: float = SIGMA, radius: float | None = None
) -> NDArray[np.float32]:
    """`gaussian_sum` scaled to sum to 1; all zeros if there is no point."""
    return _summing_to_one(gaussian_sum(rows, columns, shape, sigma, radius))


def gaussian_sum(
    rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int], sigma: float = SIGMA, radius: float | None = None
) -> NDArray[np.float32]:
    """One Gaussian of peak 1 on each of the whole cells given. What spills over the edge is lost."""
    # Stamping beats a blur of the whole grid, and unlike a matrix product it wakes no BLAS threads.
    stamp = _stamp(sigma, radius, shape)
    height, width = stamp.shape
    padded = np.zeros((shape[0] + height - 1, shape[1] + width - 1), np.float32)
    for (row, column), count in Counter(
        zip(np.asarray(rows).tolist(), np.asarray(columns).tolist(), strict=True)
    ).items():
        window = padded[row : row + height, column : column + width]
        window += stamp if count == 1 else count * stamp
    return padded[height // 2 : height // 2 + shape[0], width // 2 : width // 2 + shape[1]].copy()


@lru_cache(maxsize=8)
def _stamp(sigma: float, radius: float | None, shape: tuple[int, int]) -> NDArray[np.float32]:
    reaches = (min(int(_reach(sigma, radius)), side - 1) for side in shape)
    down, across = (gaussian_profiles([reach], 2 * reach + 1, sigma, radius)[0] for reach in reaches)
    return np.outer(down, across)


def _reach(sigma: float, radius: float | None) -> float:
    return max(1, int(CUT_SIGMAS * sigma + 0.5)) if radius is None else radius


def density_from_pixels(
    x: ArrayLike, y: ArrayLike, width: float, height: float, shape: tuple[int, int], sigma_px: float | None = None
) -> NDArray[np.float32]:
    """The density of points in pixels of a `width` × `height` picture, on a grid of any `shape` that covers it.

    Points keep their place within a cell, which matters on the coarse grids used for training. `sigma_px` is in the
    picture's pixels, and is 1/40 of its width by default, as in scoring.
    """
    sigma_px = width * SIGMA / GRID_WIDTH if sigma_px is None else sigma_px
    down, across = shape[0] / height, shape[1] / width
    blurred = gaussian_profiles(np.asarray(y) * down - 0.5, shape[0], sigma_px * down).T @ gaussian_profiles(
        np.asarray(x) * across - 0.5, shape[1], sigma_px * across
    )
    return _summing_to_one(blurred)


def _summing_to_one(blurred: NDArray[np.float32]) -> NDArray[np.float32]:
    total = blurred.sum()
    return blurred / total if total > 0 else blurred
