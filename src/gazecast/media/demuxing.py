"""A container's video packets, with a check that none is broken or missing, and its sound for those who want it."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

import av
from av.stream import Discard, Stream

from gazecast.media.endings import TAIL_BYTES, is_cut_short
from gazecast.media.matroska import MatroskaWalk
from gazecast.media.reader import CUT_SHORT, Damage
from gazecast.media.sources import Source, explain
from gazecast.media.stored import Interrupted

_FULLY_INDEXED = ("mov", "avi")
_ENDS_WITH_A_FRAME = {"yuv4mpegpipe": 0, "ivf": 12}  # and the bytes between a packet's position and its data
_SIDE_MARGIN_S = 2.0


class Demuxer:
    """Reads one video stream's packets, and passes sound and subtitle packets to any taps."""

    def __init__(self, source: Source, stream: av.VideoStream) -> None:
        self._source, self._stream = source, stream
        self._container = source.container
        self.format_name = self._container.format.name.partition(",")[0]
        self.side_streams: list[Stream] = [
            side for side in self._container.streams if side.type in ("audio", "subtitle", "attachment")
        ]
        for other in self._container.streams:
            if other.index != stream.index and other.type not in ("audio", "subtitle"):
                other.discard = Discard.all
        # Opening decodes a frame before anyone can tap, so what passes until then is kept.
        self._backlog: deque[av.Packet] = deque()
        self._taps = [self._backlog]
        self._sides_from_s = -math.inf
        self._sound_reached_s = -math.inf
        self._walk = MatroskaWalk(source.stored) if self.format_name == "matroska" and source.stored else None

    def tap(self) -> deque[av.Packet]:
        self._taps.append(deque(self._backlog))
        return self._taps[-1]

    def begin(self, start_s: float) -> None:
        """No more taps will come, and they want nothing from long before `start_s` on the container's clock."""
        self._taps = self._taps[1:]
        self._backlog.clear()
        self._sides_from_s = start_s - _SIDE_MARGIN_S
        if not self._taps:
            for side in self.side_streams:
                side.discard = Discard.all

    def seek(self, time_s: float) -> None:
        """Go to about the last keyframe before a time on the container's clock. Some formats land later."""
        self._seek(int(time_s / (self._stream.time_base or 1)))

    def rewind(self) -> None:
        index = self._stream.index_entries
        if self.format_name in ("mpegts", "mpeg"):
            self._seek(0, in_bytes=True)
        else:
            self._seek(index[0].timestamp if len(index) else self._stream.start_time or 0)

    def _seek(self, place: int, in_bytes: bool = False) -> None:
        self._container.seek(place, stream=self._stream, unsupported_byte_offset=in_bytes)
        for tap in self._taps:
            tap.clear()
        index = self._stream.index_entries
        if self._walk is not None and len(index):
            self._walk.jump_to(index[max(0, index.search_timestamp(place))].pos)

    def packets(self) -> Iterator[av.Packet]:
        """Video packets from the next keyframe on. Raises Damage at a break, and at an end that comes too soon."""
        packet = None
        has_begun = False
        doubt = None  # how many more packets may pass before a keyframe must clear a gap in a transport stream
        for packet in self._video_packets():
            self._check_structure(packet)
            has_begun = has_begun or self._can_begin_with(packet)
            if not has_begun:
                continue
            if packet.is_corrupt and not self._source.is_realtime:
                if self.format_name != "mpegts":
                    raise Damage(CUT_SHORT if self._is_cut_short(packet) else "a frame's data is incomplete")
                doubt = doubt or 3
            if doubt is not None:
                # Joining two recordings breaks the packet counter too, but there a keyframe follows at once.
                doubt = None if packet.is_keyframe else doubt - 1
                if doubt == 0:
                    raise Damage("packets are missing from the stream")
            yield packet
        if self._walk is not None:
            self._walk.finish()
        if doubt is not None or self._is_cut_short(packet):
            raise Damage(CUT_SHORT)
        if packet is not None and self._falls_short_of_index(packet):
            raise Damage("it holds fewer frames than its index lists")

    def read_sides_until(self, end_s: float) -> None:
        """After the last frame of a part, fetch its sound, which may be stored a little later."""
        if not self._taps or not self._container.streams.audio:
            return
        with suppress(Damage):  # beyond the part that was asked for
            for packet in self._video_packets():
                if self._sound_reached_s >= end_s or _seconds(packet, math.inf) > end_s + _SIDE_MARGIN_S:
                    break

    def _video_packets(self) -> Iterator[av.Packet]:
        wanted = self._stream.index
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                if packet.stream_index == wanted:
                    yield packet
                elif self._taps and packet.stream.type in ("audio", "subtitle"):
                    self._pass_on(packet)
        except av.FFmpegError as error:
            raise Damage(CUT_SHORT if self._is_cut_short(None) else explain(error)) from error
        except Interrupted as carrier:
            raise carrier.__cause__ or carrier from None

    def _pass_on(self, packet: av.Packet) -> None:
        time_s = _seconds(packet, self._sides_from_s)
        if packet.stream.type == "audio":
            self._sound_reached_s = time_s
            if time_s < self._sides_from_s:
                return
            self._sides_from_s = -math.inf  # a broadcast's clock may start again
        for tap in self._taps:
            tap.append(packet)

    def _check_structure(self, packet: av.Packet) -> None:
        if (stored := self._source.stored) is None:
            return
        if self._walk is not None:
            self._walk.advance(packet.pos or 0)
            stored.forget(self._walk.position)
        elif self._source.path is None:
            stored.forget(stored.size - TAIL_BYTES)

    def _can_begin_with(self, packet: av.Packet) -> bool:
        """A capture may begin between keyframes; but a listed first keyframe that lacks the mark is damaged."""
        if packet.is_keyframe:
            return True
        index = self._stream.index_entries
        return len(index) > 0 and index[0].is_keyframe and index[0].timestamp in (packet.dts, packet.pts)

    def _is_cut_short(self, last: av.Packet | None) -> bool:
        if (stored := self._source.stored) is None:
            return False
        if last is not None and self.format_name in _ENDS_WITH_A_FRAME:
            return (last.pos or 0) + _ENDS_WITH_A_FRAME[self.format_name] + last.size != stored.size
        return is_cut_short(self.format_name, stored)

    def _falls_short_of_index(self, last: av.Packet) -> bool:
        index, stream = self._stream.index_entries, self._stream
        if last.dts is None:
            return False
        if self.format_name == "mxf":
            return stream.duration is not None and last.dts + 4 < (stream.start_time or 0) + stream.duration
        if self.format_name not in _FULLY_INDEXED or not len(index) or index[-1].size == 0:
            return False
        if self.format_name == "mov":
            return last.pos != index[-1].pos
        return last.dts < index[-1].timestamp


def _seconds(packet: av.Packet, default: float) -> float:
    stamp = packet.dts if packet.pts is None else packet.pts
    return default if stamp is None else float(stamp * packet.time_base)
