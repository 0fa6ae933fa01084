"""Drives a server through gRPC."""

import gc
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from signsight_bench.measure.camera_client import CameraClient
from signsight_bench.measure.processes import Start, run_in_subprocesses
from signsight_bench.measure.timing import summarise
from signsight_bench.report import Figures
from signsight_client.connection.client import Client
from signsight_client.connection.link import Tls
from signsight_core.errors import SignSightError
from signsight_core.frames import Frame, FrameResult
from signsight_core.media.packets import Track
from signsight_core.media.video_format import VideoFormat

CAMERA_RATE = 30
_STRIDE = 7  # frames between the starts of neighbouring cameras
_CAMERA_IN_FLIGHT = 1024  # so that slow replies never hold a camera back


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)
    tls: Tls | bool | None = None

    def client(self, address: str, in_flight: int = 1, *, watch: bool = False) -> Client:
        """It never reconnects: a figure taken across an outage would mean nothing."""
        kind = CameraClient if watch else Client
        return kind(address, in_flight=in_flight, reconnect=0, token=self.token, tls=self.tls)


@dataclass(frozen=True)
class Traffic:
    frames: Sequence[bytes]
    seconds: float
    rate: float | None = None
    """A live camera's frames a second, or None for lossless streams going as fast as they can.

    A camera keeps its schedule whatever the replies do, and its latency counts from when each
    frame was due.
    """
    in_flight: int = 16
    keys: frozenset[int] = frozenset()
    """If `frames` are H.264 packets and not pictures, which of them are key frames."""
    access: Access = Access()
    settling: float = 0.5
    """Seconds of traffic before the measurement starts."""
    watch: bool = False
    """Whether it goes to `WatchCamera`, and not to `DetectStream`."""


class Stream(NamedTuple):
    address: str
    traffic: Traffic
    phase: float
    """How late a camera starts, in frames."""


@dataclass
class Tally:
    """One stream's. Times are seconds from the measurement's start, so settling is below 0."""

    due: int = 0
    """Frames from 0 on. So are `boxes` and `stages`."""
    lost: int = 0
    """Frames with no reply, and those that a lossless stream skipped."""
    examined: list[tuple[float, float]] = field(default_factory=list)
    """When each was due, and when its reply came."""
    boxes: int = 0
    joining: float = 0
    stages: list[tuple[float, ...]] = field(default_factory=list)


def drive(addresses: Sequence[str], traffic: Traffic, processes: int = 1) -> Figures:
    """One stream to each address, all at once."""
    # Real cameras are not in step, in their frames or in their key frames.
    spread = (
        max(1, int(traffic.settling * traffic.rate) - 1) if traffic.keys and traffic.rate else 1
    )
    streams = [
        Stream(to, traffic, place / len(addresses) + place * _STRIDE % spread)
        for place, to in enumerate(addresses)
    ]
    tallies = run_streams(streams, processes)
    examined = [times for tally in tallies for times in tally.examined]
    latencies = [came - due for due, came in examined if due >= 0]
    figures = summarise(
        reply_rate([came for _, came in examined if came >= 0], traffic.seconds),
        latencies,
        [stages for tally in tallies for stages in tally.stages],
        boxes=sum(tally.boxes for tally in tallies),
        skipped=sum(tally.due for tally in tallies) - len(latencies),
    )
    return replace(figures, joining_seconds=max(tally.joining for tally in tallies))


def run_streams(streams: Sequence[Stream], processes: int = 1) -> list[Tally]:
    """In the streams' order. One process can send a few thousand frames a second."""
    if (processes := min(processes, len(streams))) == 1:
        return _run_share(streams, lambda: None)
    jobs = [partial(_run_share, streams[n::processes]) for n in range(processes)]
    shares = run_in_subprocesses(jobs)
    return [shares[n % processes][n // processes] for n in range(len(streams))]


def reply_rate(replies: Sequence[float], seconds: float) -> float:
    """A server too slow to answer within `seconds` is timed up to its last reply."""
    if in_time := sum(reply < seconds for reply in replies):
        return in_time / seconds
    return len(replies) / max(replies, default=seconds)


def _run_share(streams: Sequence[Stream], start: Start) -> list[Tally]:
    with ThreadPoolExecutor(len(streams)) as threads, ExitStack() as stack:
        clients = [stack.enter_context(_client(stream)) for stream in streams]
        list(threads.map(Client.describe, clients))  # connecting is no frame's latency
        line = _StartingLine(len(streams), start, streams[0].traffic.settling)
        # A full collection would pause every camera here at once, and be blamed on the server.
        gc.freeze()
        stack.callback(gc.unfreeze)
        pairs = zip(clients, streams, strict=True)
        runs = [threads.submit(_run_stream, line, client, stream) for client, stream in pairs]
        for run in as_completed(runs):
            if error := run.exception():
                line.barrier.abort()  # or the others would wait for it for ever
                raise error
        return [run.result() for run in runs]


class _StartingLine:
    """The clock starts once every stream has had a reply. A GPU opens its decoders one by one."""

    def __init__(self, streams: int, start: Start, settling: float) -> None:
        began, self.opens, self.joining = time.perf_counter(), 0.0, 0.0

        def go() -> None:
            start()
            self.joining = time.perf_counter() - began
            self.opens = time.perf_counter() + settling

        self.barrier = threading.Barrier(streams, go)


def _client(stream: Stream) -> Client:
    in_flight = _CAMERA_IN_FLIGHT if stream.traffic.rate else stream.traffic.in_flight
    return stream.traffic.access.client(stream.address, in_flight, watch=stream.traffic.watch)


def _run_stream(line: _StartingLine, client: Client, stream: Stream) -> Tally:
    tally, traffic, has_joined = Tally(), stream.traffic, threading.Event()
    is_live, sent, answered = bool(traffic.rate), 0, 0

    def counted() -> Iterator[Frame]:
        nonlocal sent
        track = Track(VideoFormat("h264")) if traffic.keys else None
        yield Frame(track.add(traffic.frames[0], True, 0) if track else traffic.frames[0])
        has_joined.wait()
        for frame in schedule(traffic, line.opens, stream.phase, track) if line.opens else ():
            sent += 1
            tally.due += frame.time >= line.opens
            yield frame

    results = map(_unless_refused, client.stream(counted(), live=is_live))
    try:
        next(results)
        line.barrier.wait()
    finally:
        has_joined.set()
    for result in results:
        came, due = time.perf_counter() - line.opens, result.frame.time - line.opens
        answered += is_live or not result.skipped
        if spent := result.timings:
            tally.examined.append((due, came))
        if spent and due >= 0:
            tally.boxes += len(result.detections)
            stages = spent.queue, spent.decode, spent.find, spent.read, spent.batch_size
            tally.stages.append(stages)
    return replace(tally, lost=sent - answered, joining=line.joining)


def _unless_refused(result: FrameResult) -> FrameResult:
    if result.error:
        raise SignSightError(f"the server refused a frame: {result.error}")
    return result


def schedule(
    traffic: Traffic, opens: float, phase: float, track: Track | None = None
) -> Iterator[Frame]:
    """Each frame's time is when it was due. At least one is due after `opens`."""
    frames, rate, last_due = traffic.frames, traffic.rate, 0.0
    first = 0 if track else int(phase * len(frames))
    for number in count():
        now = time.perf_counter()
        due = opens - traffic.settling + (number + phase) / rate if rate else now
        if due >= opens + traffic.seconds and last_due >= opens:
            return
        if due > now:
            time.sleep(due - now)
        place, last_due = (first + number) % len(frames), due
        content = track.add(frames[place], place in traffic.keys, due) if track else frames[place]
        yield Frame(content, due, number=number)
