"""Ending the recording of a source that has no end of its own."""

import signal
import threading
from collections.abc import Iterator
from typing import TypeVar

Item = TypeVar("Item")


def until_ctrl_c(items: Iterator[Item]) -> Iterator[Item]:
    """The items, which Ctrl-C ends as if they had run out, but never while the consumer is at work on one.

    A second press interrupts as usual. A program that has its own handler keeps it.
    """
    is_free = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_free or threading.current_thread() is not threading.main_thread():
        yield from items
        return
    is_waiting = is_pressed = False

    def note(*_: object) -> None:
        nonlocal is_pressed
        is_pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if is_waiting:  # the source may have gone quiet for good
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, note)
    try:
        is_first = True
        while not is_pressed:
            try:
                is_waiting = True
                item = next(items)
                is_waiting = False
            except StopIteration:
                return
            except KeyboardInterrupt:
                if is_first:
                    raise  # there is no recording to keep
                return
            is_first = False
            yield item
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
