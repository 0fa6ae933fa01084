"""Drives a server through gRPC."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from signsight_client.client import Client
from signsight_client.frames import Frame
from signsight_models.errors import SignSightError

_SETTLING_SECONDS = 0.5
CAMERA_RATE = 30
_CAMERA_IN_FLIGHT = 1024  # so that slow replies never hold a camera back


@dataclass(frozen=True)
class Load:
    frames_per_second: float
    p50_ms: float
    p99_ms: float
    skipped: int
    boxes_per_frame: float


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


@dataclass
class _Tally:
    answered: int = 0
    skipped: int = 0
    boxes: int = 0
    latencies: list[float] = field(default_factory=list)


def drive(addresses: Sequence[str], traffic: Traffic, processes: int = 1) -> Load:
    """One stream to each address, all at once. One process can send a few thousand frames/s."""
    if processes == 1:
        tallies = _run_streams(addresses, traffic, lambda: None)
    else:
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(processes, spawn) as pool, spawn.Manager() as manager:
            together = manager.Barrier(processes).wait
            shares = [addresses[first::processes] for first in range(processes)]
            runs = [pool.submit(_run_streams, share, traffic, together) for share in shares]
            tallies = [tally for run in runs for tally in run.result()]
    latencies = [latency for tally in tallies for latency in tally.latencies]
    if not latencies:
        raise SignSightError(f"no frame was answered in {traffic.seconds} s: measure for longer")
    p50, p99 = np.percentile(latencies, [50, 99]) * 1e3
    return Load(
        frames_per_second=sum(tally.answered for tally in tallies) / traffic.seconds,
        p50_ms=float(p50),
        p99_ms=float(p99),
        skipped=sum(tally.skipped for tally in tallies),
        boxes_per_frame=sum(tally.boxes for tally in tallies) / len(latencies),
    )


def _run_streams(
    addresses: Sequence[str], traffic: Traffic, start: Callable[[], object]
) -> list[_Tally]:
    start()
    opens = time.perf_counter() + _SETTLING_SECONDS
    with ThreadPoolExecutor(len(addresses)) as threads:
        # Real cameras are not in step, so each starts at its own point in a frame's interval.
        runs = [
            threads.submit(_run_stream, address, traffic, opens, phase=place / len(addresses))
            for place, address in enumerate(addresses)
        ]
        return [run.result() for run in runs]


def _run_stream(address: str, traffic: Traffic, opens: float, phase: float) -> _Tally:
    rate, closes, tally = traffic.rate, opens + traffic.seconds, _Tally()

    def schedule() -> Iterator[Frame]:
        for number, picture in enumerate(cycle(traffic.frames)):
            now = time.perf_counter()
            due = opens - _SETTLING_SECONDS + (number + phase) / rate if rate else now
            if due > closes:
                return
            if due > now:
                time.sleep(due - now)
            yield Frame(picture, due)

    with Client(address, in_flight=_CAMERA_IN_FLIGHT if rate else traffic.in_flight) as client:
        for result in client.stream(schedule(), live=rate is not None):
            now = time.perf_counter()
            if result.error:
                raise SignSightError(f"the server refused a frame: {result.error}")
            tally.answered += opens <= now < closes and not result.skipped
            if result.frame.time >= opens and result.skipped:
                tally.skipped += 1
            elif result.frame.time >= opens:
                tally.boxes += len(result.detections)
                tally.latencies.append(now - result.frame.time)
    return tally
