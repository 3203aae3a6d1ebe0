"""Ending the recording of a source that has no end of its own."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def ctrl_c_as_request(is_wanted: bool) -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether Ctrl-C was pressed. Only a second press interrupts.

    A program that has its own handler keeps it.
    """
    pressed = threading.Event()
    is_free = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not (is_wanted and is_free and threading.current_thread() is threading.main_thread()):
        yield pressed.is_set
        return

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield pressed.is_set
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
