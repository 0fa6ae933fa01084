"""Drives a server through gRPC."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from signsight_bench.figures import Figures, summarise
from signsight_bench.processes import Start, run_in_subprocesses
from signsight_client.connection.client import Client
from signsight_client.connection.link import Tls
from signsight_core.errors import SignSightError
from signsight_core.frames import Frame
from signsight_core.media.packets import Track
from signsight_core.media.video_format import VideoFormat

CAMERA_RATE = 30
_CAMERA_IN_FLIGHT = 1024  # so that slow replies never hold a camera back


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)
    tls: Tls | bool | None = None

    def client(self, address: str, in_flight: int = 1) -> Client:
        """It never reconnects: a figure taken across an outage would mean nothing."""
        return Client(address, in_flight=in_flight, reconnect=0, token=self.token, tls=self.tls)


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


@dataclass
class _Tally:
    due: int = 0
    replies: list[float] = field(default_factory=list)
    """When each examined frame's came, in seconds from the measurement's start."""
    boxes: int = 0
    joining: float = 0
    latencies: list[float] = field(default_factory=list)
    stages: list[tuple[float, ...]] = field(default_factory=list)


def drive(addresses: Sequence[str], traffic: Traffic, processes: int = 1) -> Figures:
    """One stream to each address, all at once. One process can send a few thousand frames/s."""
    # Real cameras are not in step, so each starts at its own point in a frame's interval.
    streams = [(address, place / len(addresses)) for place, address in enumerate(addresses)]
    if (processes := min(processes, len(streams))) == 1:
        tallies = _run_streams(streams, traffic, lambda: None)
    else:
        jobs = [partial(_run_streams, streams[n::processes], traffic) for n in range(processes)]
        tallies = [tally for share in run_in_subprocesses(jobs) for tally in share]
    figures = summarise(
        reply_rate([reply for tally in tallies for reply in tally.replies], traffic.seconds),
        [latency for tally in tallies for latency in tally.latencies],
        [stages for tally in tallies for stages in tally.stages],
        boxes=sum(tally.boxes for tally in tallies),
        skipped=sum(tally.due - len(tally.latencies) for tally in tallies),
    )
    return replace(figures, joining_seconds=max(tally.joining for tally in tallies))


def reply_rate(replies: Sequence[float], seconds: float) -> float:
    """A server too slow to answer within `seconds` is timed up to its last reply."""
    if in_time := sum(reply < seconds for reply in replies):
        return in_time / seconds
    return len(replies) / max(replies, default=seconds)


def _run_streams(
    streams: Sequence[tuple[str, float]], traffic: Traffic, start: Start
) -> list[_Tally]:
    in_flight = _CAMERA_IN_FLIGHT if traffic.rate else traffic.in_flight
    with ThreadPoolExecutor(len(streams)) as threads, ExitStack() as stack:
        clients = [stack.enter_context(traffic.access.client(to, in_flight)) for to, _ in streams]
        list(threads.map(Client.describe, clients))  # connecting is no frame's latency
        line = _StartingLine(len(streams), start, traffic.settling)
        runs = [
            threads.submit(_run_stream, client, traffic, line, phase)
            for client, (_, phase) in zip(clients, streams, strict=True)
        ]
        for run in as_completed(runs):
            if error := run.exception():
                line.barrier.abort()  # or the others would wait for it for ever
                raise error
        return [run.result() for run in runs]


class _StartingLine:
    """The clock starts once every stream has had a reply. A GPU opens its decoders one by one."""

    def __init__(self, streams: int, start: Start, settling: float) -> None:
        began, self.opens, self.joining = time.perf_counter(), math.inf, 0.0

        def go() -> None:
            start()
            self.joining = time.perf_counter() - began
            self.opens = time.perf_counter() + settling

        self.barrier = threading.Barrier(streams, go)


def _run_stream(client: Client, traffic: Traffic, line: _StartingLine, phase: float) -> _Tally:
    tally, has_joined = _Tally(), threading.Event()

    def counted() -> Iterator[Frame]:
        track = Track(VideoFormat("h264")) if traffic.keys else None
        yield Frame(track.add(traffic.frames[0], True, 0) if track else traffic.frames[0])
        has_joined.wait()
        for frame in schedule(traffic, line.opens, phase, track):
            tally.due += frame.time >= line.opens
            yield frame

    for result in client.stream(counted(), live=bool(traffic.rate)):
        now = time.perf_counter()
        if result.error:
            raise SignSightError(f"the server refused a frame: {result.error}")
        if not has_joined.is_set():
            try:
                line.barrier.wait()
            finally:
                has_joined.set()
            tally.joining, opens = line.joining, line.opens
            continue
        if now >= opens and not result.skipped:
            tally.replies.append(now - opens)
        if result.frame.time >= opens and (spent := result.timings):
            tally.boxes += len(result.detections)
            tally.latencies.append(now - result.frame.time)
            tally.stages.append(
                (spent.queue, spent.decode, spent.find, spent.read, spent.batch_size)
            )
    return tally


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
