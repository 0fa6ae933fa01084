"""Video files as upright frames with square pixels, timed from the first."""

from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from signsight_client.sources import addresses
from signsight_client.sources.containers import cause_of, open_video
from signsight_client.sources.passthrough import can_pass, pass_packets
from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.frames import Frame
from signsight_core.media.demuxing import (
    DAMAGED_PART,
    Clock,
    demux,
    frame_rate,
    orientation,
    stated_seconds,
    stated_start,
    video_stream,
)
from signsight_core.media.packets import Packet
from signsight_core.media.video_frames import damage, upright


def read_video(path: str | Path, *, packets: bool = False) -> Iterator[Frame]:
    """Every frame that can be read. Damage is a frame whose `picture` is the error.

    With `packets`, H.264 and H.265 stay compressed and come in decoding order. That is the quick
    way into `Client.stream`, whose results are in the order of showing.
    """
    number, time, source = 0, 0.0, addresses.source_name(path)
    try:
        with open_video(path) as container:
            for number, (picture, time) in enumerate(pictures(container, packets=packets)):
                yield Frame(picture, time, source, number)
    except (av.FFmpegError, OSError) as error:
        problem = FrameError(f"not a readable video: {cause_of(error, path)}")
        yield Frame(problem, time, source, number)
    except FrameError as error:
        yield Frame(error, time, source, number)


def count_frames(path: str | Path) -> int:
    """As many as the header promises: good enough for a progress bar. At least 1."""
    try:
        with open_video(path) as container:
            stream = video_stream(container)
            seconds = stated_seconds(container, stream)
            return max(1, stream.frames or round(seconds * frame_rate(stream)))
    except (av.FFmpegError, OSError, FrameError):
        return 1


def pictures(
    container: InputContainer, *, packets: bool
) -> Iterator[tuple[Pixels | Packet | FrameError, float]]:
    """Each with its time. Raises FrameError at the end if there were none, or too few."""
    stream = video_stream(container)
    clock = Clock(1 / frame_rate(stream))
    route = pass_packets if packets and can_pass(container, stream) else _decode
    yield from route(container, stream, clock)
    # MPEG-TS states no length. FFmpeg guesses one from timestamps, which may be damaged.
    stated = 0 if container.format.name == "mpegts" else stated_seconds(container, stream)
    clock.check_end(stated, stated_start(stream))


def _decode(
    container: InputContainer, stream: av.VideoStream, clock: Clock
) -> Iterator[tuple[Pixels | FrameError, float]]:
    for packet in demux(container, stream):
        if packet is None:
            yield FrameError(DAMAGED_PART), clock.time
            continue
        try:
            decoded = packet.decode()
        except av.FFmpegError as error:
            yield damage(error), clock.time
            continue
        for frame in decoded:
            try:
                picture: Pixels | FrameError = upright(frame, orientation(stream, frame))
            except FrameError as error:
                picture = error
            yield picture, clock.tick(frame.time)
