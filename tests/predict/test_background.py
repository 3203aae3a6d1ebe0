import itertools
import sys
import time

import pytest

from gazecast.predict.background import Background


def slowly(count):
    for number in range(count):
        time.sleep(0.002)
        yield number


def interrupt_at_line(count):
    lines = itertools.count()

    def trace(_frame, event, _argument):
        if event == "line" and next(lines) == count:
            raise KeyboardInterrupt
        return trace

    return trace


@pytest.mark.parametrize("capacity", [1, 4])
def test_ctrl_c_between_any_two_lines_stays_ctrl_c_and_costs_one_item_at_most(capacity):
    for line in range(40):
        items, taken = Background(slowly(10), capacity, "test"), []
        items.start()
        before = sys.gettrace()
        with pytest.raises(KeyboardInterrupt):
            sys.settrace(interrupt_at_line(line))
            try:
                taken.extend(items)
            finally:
                sys.settrace(before)
        taken.extend(items)
        assert taken == sorted(set(taken)) and len(taken) >= 9


@pytest.mark.parametrize("capacity", [1, 2, 5, 16])
def test_every_item_arrives_in_order_and_then_the_error(capacity):
    def source():
        yield from range(3000)
        raise OSError("unplugged")

    items, taken = Background(source(), capacity, "test"), []
    items.start()
    with pytest.raises(OSError, match="unplugged"):
        taken.extend(items)
    assert taken == list(range(3000))
