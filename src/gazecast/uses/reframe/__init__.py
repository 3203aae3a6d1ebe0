"""Cropping a video to another shape, with a window that follows attention as a camera operator would."""

from gazecast.uses.reframe.file import ReframeResult, reframe_file
from gazecast.uses.reframe.options import Pin, ReframeOptions, parse_aspect, parse_size
from gazecast.uses.reframe.plan import plan_track
from gazecast.uses.reframe.track import CropTrack

__all__ = [
    "CropTrack",
    "Pin",
    "ReframeOptions",
    "ReframeResult",
    "parse_aspect",
    "parse_size",
    "plan_track",
    "reframe_file",
]
