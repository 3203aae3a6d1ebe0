"""What a player finds in a written file, read with PyAV alone."""

import av
import numpy as np


def streams_of(path):
    with av.open(f"file:{path}") as container:
        return [stream.codec_context.codec.canonical_name for stream in container.streams]


def frame_times(path):
    with av.open(f"file:{path}") as container:
        return np.array([frame.time for frame in container.decode(video=0)])


def beep_times(path, number=0):
    """When each of `footage`'s beeps begins in a sound stream, on the same clock as `frame_times`."""
    times, resampler = [], av.AudioResampler("flt", "mono")
    with av.open(f"file:{path}") as container:
        for frame in container.decode(audio=number):
            for mono in resampler.resample(frame):
                times.extend(frame.time + np.flatnonzero(np.abs(mono.to_ndarray()[0]) > 0.25) / frame.rate)
    return np.array(times)[np.diff(times, prepend=-np.inf) > 0.5]
