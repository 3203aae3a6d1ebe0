"""Frames as a player shows them, stereo views, and writing files whole."""

from gazecast.media.frame import Frame
from gazecast.media.info import ReadOptions, VideoInfo, View
from gazecast.media.names import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from gazecast.media.stereo import StereoLayout
from gazecast.media.timecodes import parse_time
from gazecast.media.video import Video, frame_times, open_video

__all__ = [
    "PICTURE_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Frame",
    "ReadOptions",
    "StereoLayout",
    "Video",
    "VideoInfo",
    "View",
    "frame_times",
    "open_video",
    "parse_time",
]
