"""The one stepping logic behind all three levels, in two halves that can run side by side.

`schedule` looks at the footage: it finds bars, and decides which frames the network sees.
`advance` runs the network on those, and blends a map for every frame. Both are pure: state in, state out.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazecast.predict.bars import WHOLE, Bars, Box, Pixels, Scalable, crop
from gazecast.predict.cuts import Cuts
from gazecast.predict.maps import Map, place, place_map
from gazecast.predict.network import Images, Network

_MAX_TICKS_A_FRAME = 4
_EARLIEST_S = 0.019  # A frame this much before a tick can serve it: just under half a frame at 25 fps.


class Footage(NamedTuple):
    """What stepping needs to know of the source. The size is that of one view, as displayed."""

    width: int
    height: int
    is_picture: bool
    is_stereo: bool


class Schedule(NamedTuple):
    """Where the footage has got to."""

    cuts: Cuts = Cuts()
    bars: Bars = Bars()
    shot_start_s: float = 0.0
    tick: int = -1  # The last one run, counted from the start of the shot.


class Work(NamedTuple):
    """What the network has to do for one frame. Between ticks, that is nothing."""

    is_cut: bool
    is_new_shot: bool
    newest_share: float  # The weight of the newest tick's map against the one before.
    ticks: range = range(0)
    images: Images | None = None
    box: Box = WHOLE


class Recurrence(NamedTuple):
    """What the network carries from tick to tick. Maps are of the whole frame, at the size that is given out."""

    memory: Any
    history: tuple[Images, ...]  # Of the last `motion_ticks` ticks, oldest first.
    box: Box
    older: Map
    newest: Map
    disparity: NDArray[np.float32] | None


def tick_at(elapsed_s: float, interval_s: float, rate_hz: float) -> int:
    """The last tick due by a frame that comes `elapsed_s` into its shot, and `interval_s` after the frame before."""
    return math.floor((elapsed_s + min(0.48 * interval_s, _EARLIEST_S)) * rate_hz)


def schedule(
    network: Network, before: Schedule, frame: Scalable, cuts: Cuts, footage: Footage
) -> tuple[Work, Schedule]:
    """Take in the next frame, with the cut detector's state after it. Scale it if a tick falls on it."""
    timing, time_s = network.record.preprocessing, cuts.time_s
    interval_s = time_s - before.cuts.time_s
    is_cut = before.tick >= 0 and (cuts.is_cut or interval_s < 0)
    is_new_shot = is_cut or cuts.is_fresh or before.tick < 0
    start_s, last_tick = (time_s, -1) if is_new_shot else (before.shot_start_s, before.tick)

    elapsed_s = time_s - start_s
    tick = 0 if is_new_shot else max(last_tick, tick_at(elapsed_s, interval_s, timing.rate_hz))
    # A tick's map is of the gaze `lead_s` later, so this frame lies between the last two maps.
    share = min(max((elapsed_s - timing.lead_s) * timing.rate_hz - tick + 1, 0.0), 1.0) if timing.lead_s else 1.0
    if tick == last_tick:
        return Work(False, False, share), Schedule(cuts, before.bars, start_s, tick)

    whole_size = timing.input_size(footage.width, footage.height)
    whole = frame.rgb(*whole_size)
    bars = before.bars.after(whole, is_new_shot=is_new_shot)
    size = timing.input_size(footage.width * bars.box.width, footage.height * bars.box.height)
    images = network.read(partial(_read, frame, whole, bars.box, footage.is_stereo), *size)
    ticks = range(max(last_tick + 1, tick + 1 - _MAX_TICKS_A_FRAME), tick + 1)
    return Work(is_cut, is_new_shot, share, ticks, images, bars.box), Schedule(cuts, bars, start_s, tick)


def advance(
    network: Network, before: Recurrence | None, work: Work, size: tuple[int, int], is_picture: bool
) -> tuple[Map, Recurrence]:
    """Do a frame's work, and give its map at `size`."""
    now = None if work.is_new_shot else before
    if work.images is not None:
        for tick in work.ticks:
            context = np.array([[is_picture, tick / network.record.preprocessing.rate_hz]], np.float32)
            now = _tick(network, now, work.images, work.box, context, size)
    assert now is not None, "a shot begins with a tick"
    return now.older * (1 - work.newest_share) + now.newest * work.newest_share, now


def _tick(
    network: Network, before: Recurrence | None, images: Images, box: Box, context: NDArray, size: tuple[int, int]
) -> Recurrence:
    history, memory = (before.history, before.memory) if before is not None and before.box == box else ((), None)
    output = network.tick(images, history[0] if history else images, context, memory)
    history = (*history, images)[-network.record.preprocessing.motion_ticks :]
    newest = place_map(output.map, box, *size)
    disparity = None if output.disparity is None else place(output.disparity * box.width, box, *size)
    return Recurrence(output.memory, history, box, newest if before is None else before.newest, newest, disparity)


def _read(frame: Scalable, whole: Pixels, box: Box, is_stereo: bool, width: int, height: int, view: str) -> Pixels:
    view = view if is_stereo else "left"
    if box == WHOLE and view == "left" and whole.shape[:2] == (height, width):
        return whole
    return crop(frame, box, width, height, view)
