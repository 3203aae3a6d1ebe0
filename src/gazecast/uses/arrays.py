"""A `.npy` file written one item at a time, so that memory stays flat however long it gets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray


@contextmanager
def growing_array(path: Path, dtype: DTypeLike, shape: tuple[int, ...]) -> Iterator[Callable[[NDArray], None]]:
    """Yield a function that appends one item of `shape` along the array's first axis."""
    count = 0

    def append(item: NDArray) -> None:
        nonlocal count
        file.write(np.ascontiguousarray(item, dtype).data)
        count += 1

    def write_header() -> None:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (count, *shape)}
        np.lib.format.write_array_header_1_0(file, header)

    with path.open("wb") as file:
        write_header()
        yield append
        file.seek(0)
        write_header()  # NumPy pads a header so that its first axis can grow in place
