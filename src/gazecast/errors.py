"""The errors that gazecast raises for causes that a user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class GazecastError(Exception):
    """Bad input, a bad option or an output that can't be written. The message is one line: `file: cause`."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice on installing it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise GazecastError(
            f"{purpose} needs the [{extra}] extra ({error.name} is missing): "
            f'run pip install ".[{extra}]" in a clone of gazecast'
        ) from error
