"""How much of a map lies in boxes whose edges fall anywhere within its cells."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def coverage(starts: ArrayLike, ends: ArrayLike, count: int) -> NDArray[np.float64]:
    """(spans, count): the share of each of `count` cells inside each span. Spans run from 0 to 1 across the cells."""
    cells = np.arange(count)
    before_end, before_start = (np.asarray(edges)[:, None] * count - cells for edges in (ends, starts))
    return np.clip(before_end, 0, 1) - np.clip(before_start, 0, 1)
