"""A container's video track: its packets, and when they are shown."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any

import av
from av.container import InputContainer

from signsight_core.errors import FrameError
from signsight_core.media.timestamps import Demuxed, mark_holes, mend_outliers
from signsight_core.media.video_format import DECODER_OPTIONS, Orientation, check_video_size

DAMAGED_PART = "part of the file is damaged"

_USUAL_RATE = Fraction(25)
# A healthy file's last frame falls a little short of its stated end.
_END_SLACK_FRAMES = 4
_END_SLACK_SHARE = 0.02
_RESYNC_BYTES = 1024  # each new attempt gets at least this far
_HEAD_PACKETS, _TAIL_BYTES = 40, 4 << 20  # enough neighbours to vouch for a file's two ends
_STAMPED = ("mpegts", "matroska", "flv")  # each packet has its own timestamp, with no checksum


def video_stream(container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & av.stream.Disposition.attached_pic:  # cover art
            if (codec := stream.codec_context) is None:
                raise FrameError("there is no decoder for its video track")
            check_video_size(codec.width, codec.height)
            codec.options.update(DECODER_OPTIONS)
            return stream
    raise FrameError("there is no video track")


def demux(container: InputContainer, stream: av.VideoStream) -> Iterator[Demuxed]:
    kind = container.format.name.partition(",")[0]
    # A live stream has no length, and cannot wait for the packets that would vouch for one.
    if kind not in _STAMPED or not stream.time_base or (container.size or 0) <= 0:
        return _read_packets(container, stream)
    step = 1 / float((stream.guessed_rate or _USUAL_RATE) * stream.time_base)
    return mend_outliers(mark_holes(_read_packets(container), stream, step), stream, step)


def _read_packets(
    container: InputContainer, *only: av.VideoStream
) -> Iterator["av.Packet[Any] | None"]:
    in_damage = False
    for _ in range(1 + (container.size or 0) // _RESYNC_BYTES):
        try:
            for packet in container.demux(*only):
                in_damage = False
                yield packet
            return
        except IndexError:  # PyAV 18, at the very end, over a stream that the header did not list
            return
        except av.error.BlockingIOError:  # the demuxer has lost its place, and asks to go again
            if not in_damage:
                yield None
            in_damage = True


def orientation(stream: av.VideoStream, frame: av.VideoFrame) -> Orientation:
    """PyAV tells a container's rotation only through a decoded frame."""
    return Orientation(round(frame.rotation / 90) * 90, float(stream.sample_aspect_ratio or 1))


def frame_rate(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)


def stated_start(stream: av.VideoStream) -> float | None:
    return None if stream.start_time is None else float(stream.start_time * (stream.time_base or 0))


def stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if tag := stream.metadata.get("DURATION"):  # Matroska's, as hours:minutes:seconds
        with suppress(ValueError):
            hours, minutes, seconds = map(float, tag.split(":"))
            return hours * 3600 + minutes * 60 + seconds - (stated_start(stream) or 0)
    # The container's own length may be that of a longer sound track.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def vetted_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """A file's length. It may move the reading position.

    MPEG-TS states none, and FFmpeg's guess believes any damaged timestamp near either end.
    """
    stated = stated_seconds(container, stream) or (container.duration or 0) / av.time_base
    if container.format.name != "mpegts" or not (tick := stream.time_base):
        return stated
    step = 1 / float((stream.guessed_rate or _USUAL_RATE) * tick)

    def stamps(packets: Iterable[Demuxed]) -> list[int]:
        mended = mend_outliers(packets, stream, step, warn=False)
        return [packet.pts for packet in mended if packet is not None and packet.pts is not None]

    head = stamps(islice(_read_packets(container, stream), _HEAD_PACKETS))
    container.seek(max(0, (container.size or 0) - _TAIL_BYTES), unsupported_byte_offset=True)
    tail = stamps(_read_packets(container, stream))
    if not (head and tail) or max(tail) < min(head):  # its clock restarts
        return stated
    return float((max(tail) - min(head) + step) * tick)


class Clock:
    """Seconds from the first frame. It keeps rising where stamps are missing or clips restart."""

    def __init__(self, step: float) -> None:
        self._step, self.origin = step, 0.0
        self.started, self.time = False, 0.0
        self._first: float | None = None
        self._gap = 0.0  # twice the longest that any frame has been shown

    def tick(self, stamp: float | None) -> float:
        self._first = self._first if self.started else stamp
        time = self.time + self._step if self.started else 0.0
        if stamp is not None:
            if self.started and stamp - self.origin > self.time:
                time = stamp - self.origin
            else:
                self.origin = stamp - time
        self.started, self._gap, self.time = True, max(self._gap, 2 * (time - self.time)), time
        return time

    def check_end(self, stated: float, start: float | None) -> None:
        if not self.started:
            raise FrameError("its video track has no frames")
        if start is not None and self._first is not None:  # it may begin between key frames
            stated -= max(0, self._first - start)
        slack = max(_END_SLACK_FRAMES * self._step, _END_SLACK_SHARE * stated, self._gap)
        if stated - self.time > slack:
            raise FrameError(f"truncated: it ends at {self.time:.1f} s of a stated {stated:.1f} s")
