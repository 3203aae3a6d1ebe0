"""Running an iterator ahead of its consumer, on a thread of its own."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Background(Generic[Item]):
    """The items of `source`, at most `capacity` ahead. An error reaches the consumer after the items before it."""

    def __init__(self, source: Iterable[Item], capacity: int, name: str, *, is_urgent: bool = False) -> None:
        self._items: deque[Item] = deque()
        self._capacity = capacity
        # Waking the other side for several items at once spares most switches between threads, but adds delay.
        self._batch = 1 if is_urgent else (capacity + 1) // 2
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self._is_over = False
        self._thread = threading.Thread(target=self._produce, args=(source,), name=f"gazecast-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def __iter__(self) -> Iterator[Item]:
        return self

    def __next__(self) -> Item:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._is_over)
            if self._items:
                if len(self._items) - 1 <= self._capacity - self._batch:
                    self._changed.notify_all()
                return self._items.popleft()
            error, self._error = self._error, None
        raise error or StopIteration

    def stop(self) -> None:
        """Drop what is waiting, and have the thread end once it has made the item in hand."""
        with self._changed:
            self._is_over = True
            self._items.clear()
            self._changed.notify_all()

    def join(self, timeout_s: float | None = None) -> bool:
        """Wait for the thread to end, and say whether it has."""
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _produce(self, source: Iterable[Item]) -> None:
        try:
            for item in source:
                with self._changed:
                    self._changed.wait_for(lambda: len(self._items) < self._capacity or self._is_over)
                    if self._is_over:
                        return
                    self._items.append(item)
                    if len(self._items) >= self._batch:
                        self._changed.notify_all()
        except BaseException as error:
            self._error = error
        finally:
            with self._changed:
                self._is_over = True
                self._changed.notify_all()
