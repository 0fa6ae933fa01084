"""Drives a server through gRPC."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle

import numpy as np

from signsight_client.client import Client
from signsight_client.frames import Frame
from signsight_models.errors import SignSightError

_SETTLING_SECONDS = 0.5


@dataclass(frozen=True)
class Load:
    frames_per_second: float
    p50_ms: float
    p99_ms: float
    skipped: int
    boxes_per_frame: float


def drive_server(
    address: str,
    frames: Sequence[bytes],
    seconds: float,
    *,
    rate: float | None = None,
    in_flight: int = 16,
) -> Load:
    """One stream: lossless and as fast as it goes, or else a live camera at `rate` frames/s.

    A camera keeps its schedule whatever the replies do, and its latency counts from when each
    frame was due.
    """
    with Client(address, in_flight=1024 if rate else in_flight) as client:
        client.describe()
        opens = time.perf_counter() + _SETTLING_SECONDS
        closes = opens + seconds

        def schedule() -> Iterator[Frame]:
            started = time.perf_counter()
            for number, picture in zip(count(), cycle(frames)):
                now = time.perf_counter()
                due = started + number / rate if rate else now
                if due > closes:
                    return
                if due > now:
                    time.sleep(due - now)
                yield Frame(picture, due)

        latencies, skipped, boxes, answered = [], 0, 0, 0
        for result in client.stream(schedule(), live=rate is not None):
            now = time.perf_counter()
            if result.error:
                raise SignSightError(f"the server refused a frame: {result.error}")
            answered += opens <= now < closes and not result.skipped
            if result.frame.time >= opens:
                skipped += result.skipped
                boxes += len(result.detections)
                latencies += [] if result.skipped else [now - result.frame.time]
    if not latencies:
        raise SignSightError(f"no frame was answered in {seconds} s: measure for longer")
    p50, p99 = np.percentile(latencies, [50, 99]) * 1e3
    return Load(answered / seconds, float(p50), float(p99), skipped, boxes / len(latencies))
