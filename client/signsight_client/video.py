"""Video files as upright RGB frames with square pixels, timed from the first."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from signsight_client.frames import Frame
from signsight_models.decoding import MAX_PIXELS, check_size
from signsight_models.detection import Pixels
from signsight_models.errors import FrameError

_USUAL_RATE = Fraction(25)
# A healthy file's last frame falls a little short of its stated end.
_END_SLACK_FRAMES = 4
_END_SLACK_SHARE = 0.02
_RESYNC_BYTES = 1024  # each new attempt gets at least this far


def read_video(path: str | Path) -> Iterator[Frame]:
    """Every frame that can be read. Damage is a frame whose `picture` is the error."""
    number, time = 0, 0.0
    try:
        with _open(Path(path)) as container:
            for number, (picture, time) in enumerate(_decode(container)):
                yield Frame(picture, time, str(path), number)
    except (av.FFmpegError, OSError) as error:
        problem = FrameError(f"not a readable video: {error.strerror}{_hint(Path(path))}")
        yield Frame(problem, time, str(path), number)
    except FrameError as error:
        yield Frame(error, time, str(path), number)


def count_frames(path: Path) -> int:
    """As many as the header promises: good enough for a progress bar. At least 1."""
    try:
        with _open(path) as container:
            stream = _video_stream(container)
            return max(
                1, stream.frames or round(_stated_seconds(container, stream) * _rate(stream))
            )
    except (av.FFmpegError, OSError, FrameError):
        return 1


def _open(path: Path) -> InputContainer:
    # An absolute path, since a colon in a name reads as a protocol. No other protocol is
    # allowed, since a playlist in disguise could name any host.
    return av.open(
        str(path.absolute()), metadata_errors="replace", options={"protocol_whitelist": "file"}
    )


def _hint(path: Path) -> str:
    is_mp4 = path.suffix.lower() in (".mp4", ".mov") and path.exists()
    return " (an MP4 or MOV has no index if its recording was cut off)" if is_mp4 else ""


def _video_stream(container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & av.stream.Disposition.attached_pic:  # cover art
            if stream.codec_context is None:
                raise FrameError("there is no decoder for its video track")
            return stream
    raise FrameError("there is no video track")


def _decode(container: InputContainer) -> Iterator[tuple[Pixels | FrameError, float]]:
    stream = _video_stream(container)
    if stream.width:
        check_size(stream.width, stream.height)
    stream.codec_context.options["max_pixels"] = str(MAX_PIXELS)
    converter, step = VideoReformatter(), 1 / _rate(stream)
    clock = _Clock(step)
    for packet in _packets(container, stream):
        if packet is None:
            yield FrameError("part of the file is damaged"), clock.time
            continue
        try:
            decoded = packet.decode()
        except av.FFmpegError as error:
            yield FrameError(f"damaged video data: {error.strerror}"), clock.time
            continue
        for frame in decoded:
            time = clock.tick(frame.time)
            if frame.is_corrupt:
                yield FrameError("the frame is damaged"), time
            else:
                yield _upright(frame, stream.sample_aspect_ratio, converter), time
    stated = _stated_seconds(container, stream)
    if not clock.started:
        raise FrameError("its video track has no frames")
    if stated - clock.time > max(_END_SLACK_FRAMES * step, _END_SLACK_SHARE * stated, clock.gap):
        raise FrameError(f"truncated: it ends at {clock.time:.1f} s of a stated {stated:.1f} s")


def _packets(
    container: InputContainer, stream: av.VideoStream
) -> Iterator["av.Packet[av.VideoStream] | None"]:
    """None marks a stretch of damage, past which reading goes on."""
    in_damage = False
    for _ in range(1 + (container.size or 0) // _RESYNC_BYTES):
        try:
            for packet in container.demux(stream):
                in_damage = False
                yield packet
            return
        except av.error.BlockingIOError:  # the demuxer has lost its place, and asks to go again
            if not in_damage:
                yield None
            in_damage = True


class _Clock:
    """Seconds from the first frame. It keeps rising where stamps are missing or clips restart."""

    def __init__(self, step: float) -> None:
        self._step, self._origin = step, 0.0
        self.started, self.time = False, 0.0
        self.gap = 0.0
        """Twice the longest that any frame has been shown."""

    def tick(self, stamp: float | None) -> float:
        time = self.time + self._step if self.started else 0.0
        if stamp is not None:
            if self.started and stamp - self._origin > self.time:
                time = stamp - self._origin
            else:
                self._origin = stamp - time
        self.started, self.gap, self.time = True, max(self.gap, 2 * (time - self.time)), time
        return time


def _upright(frame: av.VideoFrame, aspect: Fraction | None, converter: VideoReformatter) -> Pixels:
    width = round(frame.width * (aspect or 1))
    check_size(width, frame.height)
    rgb = converter.reformat(frame, width, frame.height, "rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)), np.uint8)


def _rate(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)


def _stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if tag := stream.metadata.get("DURATION"):  # Matroska's, as hours:minutes:seconds
        with suppress(ValueError):
            hours, minutes, seconds = map(float, tag.split(":"))
            start = (stream.start_time or 0) * (stream.time_base or 0)
            return hours * 3600 + minutes * 60 + seconds - float(start)
    # The container's own length may be that of a longer sound track.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
