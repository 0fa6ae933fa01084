"""A video track's own packets as frames, timed just as their decoded pictures would be."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

import av
from av.container import InputContainer
from av.video.reformatter import ColorRange

from signsight_core.errors import FrameError
from signsight_core.media.demuxing import DAMAGED_PART, Clock, demux, orientation
from signsight_core.media.packets import Packet, Track
from signsight_core.media.timestamps import Demuxed
from signsight_core.media.video_format import MAX_HELD_PACKETS, VideoFormat
from signsight_proto import CODEC_NAMES

# Containers that say when each packet is shown. AVI, for one, leaves that to the decoder.
_TIMED = {"mov", "matroska", "mpegts", "flv", "rtsp", "hls"}


def can_pass(container: InputContainer, stream: av.VideoStream) -> bool:
    is_timed = container.format.name.partition(",")[0] in _TIMED
    codec = stream.codec_context
    return codec.name in CODEC_NAMES.values() and (is_timed or not codec.has_b_frames)


def pass_packets(
    container: InputContainer, stream: av.VideoStream, clock: Clock
) -> Iterator[tuple[Packet | FrameError, float]]:
    """In decoding order, each with its time of showing."""
    packets = demux(container, stream)
    first, opening = _first_frame(packets)
    if first is None:
        return
    track, is_first, is_damaged = Track(_format(stream, first)), True, False
    clock.tick(first.time)
    for packet in chain(opening, packets):
        if packet is None or not packet.size:
            is_damaged |= packet is None
            continue
        if is_damaged and packet.is_keyframe:  # no sooner, as it would cut a group's order short
            is_damaged = False
            yield FrameError(DAMAGED_PART), clock.time
        if not is_first and packet.has_sidedata("new_extradata"):
            track = Track(_format(stream, first, bytes(packet.get_sidedata("new_extradata"))))
        stamp = None if packet.pts is None else float(packet.pts * packet.time_base)
        if packet.is_discard:  # cut out by an edit list, though later frames refer to it
            track.add(bytes(packet), packet.is_keyframe, (stamp or 0) - clock.origin)
        else:
            if is_first and (stamp is None or first.time is None or stamp <= first.time + 1e-6):
                time = 0.0
            elif stamp is None or packet.is_keyframe or stamp - clock.origin > clock.time:
                time = clock.tick(stamp)
            else:  # stored after a frame that is shown later
                time = stamp - clock.origin
            yield track.add(bytes(packet), packet.is_keyframe, time), time
        is_first = False
    if is_damaged:
        yield FrameError(DAMAGED_PART), clock.time


def _first_frame(packets: Iterator[Demuxed]) -> tuple[av.VideoFrame | None, list[Demuxed]]:
    """Decodes until there is a frame. Also returns what that used up, from its key frame on."""
    used: deque[av.Packet[av.VideoStream]] = deque()
    damage: list[Demuxed] = []
    for packet in packets:
        if packet is None:
            damage = [None]
            continue
        used.append(packet)
        while len(used) > MAX_HELD_PACKETS and not (used[0].is_keyframe and used[0].is_discard):
            used.popleft()
        try:
            frames = packet.decode()
        except av.FFmpegError:
            # Before any key frame, the recording only began in the middle of a group.
            damage = [None] if any(earlier.is_keyframe for earlier in used) else damage
            continue
        if frames:
            start = next((place for place, early in enumerate(used) if early.is_keyframe), 0)
            return frames[0], [*damage, *list(used)[start:]]
    return None, []


def _format(
    stream: av.VideoStream, first: av.VideoFrame, extradata: bytes | None = None
) -> VideoFormat:
    return VideoFormat(
        codec=stream.codec_context.name,
        extradata=extradata or stream.codec_context.extradata or b"",
        orientation=orientation(stream, first),
        matrix=first.colorspace,
        full_range=first.color_range == ColorRange.JPEG,
    )
