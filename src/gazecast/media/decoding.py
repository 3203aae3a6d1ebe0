"""Decodes a container's main video stream into pictures with rising times."""

from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.stream import Discard

from gazecast.errors import GazecastError
from gazecast.media.geometry import Decoded, Geometry, Orientation
from gazecast.media.info import DEFAULT_RATE, ReadOptions, check_size
from gazecast.media.reader import Damage
from gazecast.media.sources import main_stream, open_source


class ContainerReader:
    def __init__(self, source: str | Path, options: ReadOptions) -> None:
        self._stack = ExitStack()
        opened = self._stack.enter_context(open_source(source))
        self._container = opened.container
        self._stream = stream = main_stream(opened)
        stream.thread_type = "AUTO"
        self.name, self.path = opened.name, opened.path
        self.rate = stream.guessed_rate or DEFAULT_RATE
        self.duration_s = self._container.duration / 1e6 if self._container.duration else None
        self.frame_count = stream.frames or None
        self.is_picture = False
        self.is_live, self.is_realtime = opened.path is None, opened.is_realtime
        self._rest = self._decode()
        self.first = next(self._rest)

    def _decode(self) -> Iterator[Decoded]:
        geometry, last = None, 0.0
        base, period = float(self._stream.time_base), float(1 / self.rate)
        for raw in self._container.decode(self._stream):
            if geometry is None or (raw.width, raw.height) != (geometry.width, geometry.height):
                geometry = Geometry(
                    raw.width, raw.height, self._stream.sample_aspect_ratio or Fraction(1), Orientation.of(raw)
                )
            stamp = raw.best_effort_timestamp
            last = last + period if stamp is None else stamp * base
            yield Decoded(raw, geometry, last, period)

    def pictures(self, start_s: float) -> Iterator[Decoded]:
        return chain([self.first], self._rest)

    def listed_times(self) -> list[float] | None:
        return None

    def close(self) -> None:
        self._stack.close()
