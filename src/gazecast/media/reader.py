"""What every kind of source offers to `Video`."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Protocol

from gazecast.media.geometry import Decoded


class Damage(Exception):
    """A source broke. The message is the cause alone: `Video` adds the name and the place."""


class Reader(Protocol):
    name: str
    path: Path | None
    rate: Fraction
    frame_count: int | None  # an estimate
    duration_s: float | None
    is_picture: bool
    is_live: bool
    is_realtime: bool
    first: Decoded

    def pictures(self, start_s: float) -> Iterator[Decoded]:
        """Pictures in order, beginning at or before `start_s` after the first. To be called once."""

    def listed_times(self) -> list[float] | None:
        """Every picture's time without decoding, or None where that can't be trusted."""

    def close(self) -> None: ...
