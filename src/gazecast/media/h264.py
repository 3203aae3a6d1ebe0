"""Two oddities of H.264 files: packets that hold no picture, and tags on a frame that is hidden."""

from collections.abc import Iterator
from contextlib import suppress

import av

_LARGEST_BYTES = 1024
_NOT_PICTURES = range(6, 13)  # NAL unit types: SEI, parameter sets, delimiter, ends and filler
_START_CODE = b"\0\0\1"


def holds_no_picture(packet: av.Packet, extradata: bytes | None) -> bool:
    if packet.size > _LARGEST_BYTES:
        return False
    data = bytes(packet)
    if not extradata or extradata[0] != 1 or len(extradata) < 5:  # not an avcC record, so start codes part the units
        units = data.split(_START_CODE)[1:]
        return bool(units) and all(not unit or unit[0] & 0x9F in _NOT_PICTURES for unit in units)
    length_bytes, position = (extradata[4] & 3) + 1, 0
    while position + length_bytes < len(data) and data[position + length_bytes] & 0x9F in _NOT_PICTURES:
        position += length_bytes + int.from_bytes(data[position : position + length_bytes])
    return position == len(data)


def join_to_pictures(packets: Iterator[av.Packet], extradata: bytes | None) -> Iterator[av.Packet]:
    """Put each packet with no picture at the front of the next that has one. FFmpeg calls it an error alone."""
    held = bytearray()
    for packet in packets:
        if holds_no_picture(packet, extradata):
            held += bytes(packet)
        elif held and not packet.is_discard:  # a new packet couldn't carry that mark
            joined = _padded(bytes(held) + bytes(packet))
            joined.pts, joined.dts, joined.time_base = packet.pts, packet.dts, packet.time_base
            joined.is_keyframe, held = packet.is_keyframe, bytearray()
            yield joined
        else:
            yield packet


def decode_hidden(keyframe: av.Packet, extradata: bytes | None) -> av.VideoFrame | None:
    """A keyframe that an edit list hides, decoded on the side."""
    context = av.CodecContext.create("h264", "r")
    context.extradata = extradata
    with suppress(av.FFmpegError):
        return next(iter(context.decode(_padded(bytes(keyframe))) + context.decode(None)), None)
    return None


def _padded(data: bytes) -> av.Packet:
    """Decoders read a little past a packet's end, which only a packet made by size allows for."""
    packet: av.Packet = av.Packet(len(data))
    packet.update(data)
    return packet
