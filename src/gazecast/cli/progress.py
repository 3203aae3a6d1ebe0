"""Progress of long work, on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from gazecast.progress import Progress

_LOG_INTERVAL_S = 30.0


@contextmanager
def progress_bar(label: str, unit: str = "frames") -> Iterator[Progress]:
    """Yield a callback of (done, total) that shows the count, the speed and the time left."""
    if not sys.stderr.isatty():
        yield _log_lines(label, unit)
        return

    from rich import progress
    from rich.console import Console

    class Pace(progress.ProgressColumn):
        def render(self, task: progress.Task) -> str:
            return _describe(int(task.completed), task.fields["expected"], task.speed, unit)

    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn(20), Pace()
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=None, expected=None)

        def show(done: int, total: int | None) -> None:
            if done < bar.tasks[0].completed:  # a second pass has begun
                bar.reset(task)
            bar.update(task, completed=done, total=total, expected=total)

        yield show


def _log_lines(label: str, unit: str) -> Progress:
    since, done_then = time.monotonic(), 0

    def log(done: int, total: int | None) -> None:
        nonlocal since, done_then
        elapsed_s = time.monotonic() - since
        if elapsed_s >= _LOG_INTERVAL_S:
            speed = max(done - done_then, 0) / elapsed_s
            print(f"{label}: {_describe(done, total, speed, unit)}", file=sys.stderr, flush=True)
            since, done_then = time.monotonic(), done

    return log


def _describe(done: int, total: int | None, speed: float | None, unit: str) -> str:
    parts = [f"{done}/{max(total, done)} {unit}" if total else f"{done} {unit}"]
    if speed:
        parts.append(f"{speed:.{0 if speed >= 10 else 2}f} {unit}/s")
    if speed and total:
        parts.append(f"{timedelta(seconds=round(max(total - done, 0) / speed))} left")
    return ", ".join(parts)
