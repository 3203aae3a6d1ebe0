"""Saved maps with known subjects, for testing what is built on maps without a model."""

import numpy as np


def blobs(*centres, sigma=0.035, shape=(36, 64)):
    """A map with a round subject at each (x, y) or (x, y, weight). Lengths are shares of the picture."""
    rows, columns = ((np.arange(side) + 0.5) / side for side in shape)
    across, down = columns[None], rows[:, None]
    map = sum(
        (weight[0] if weight else 1)
        * np.exp(-0.5 * (((across - x) / sigma) ** 2 + ((down - y) * shape[0] / shape[1] / sigma) ** 2))
        for x, y, *weight in centres
    )
    return (map / map.sum()).astype(np.float32)


def save_maps(path, maps):
    np.save(path, np.stack(list(maps)))
    return path
