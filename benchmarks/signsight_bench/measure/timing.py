"""Times calls, and sums their times up."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from signsight_bench.report import Figures, Stages

Result = TypeVar("Result")


def timed(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def repeat(call: Callable[[], Result], seconds: float) -> list[Result]:
    """One call straight after another, and at least one."""
    ends, results = time.perf_counter() + seconds, [call()]
    while time.perf_counter() < ends:
        results.append(call())
    return results


def summarise(
    frames_per_second: float,
    latencies: Sequence[float],
    stages: Sequence[Sequence[float]] = (),
    boxes: int | None = None,
    skipped: int = 0,
) -> Figures:
    """`latencies` has each examined frame's seconds, and `stages` rows of `Stages`' fields."""
    if not latencies:
        return Figures(frames_per_second=frames_per_second, skipped=skipped)
    # Never between two frames' latencies, which would flatter the tail of a short run.
    p50, p95, p99 = (np.percentile(latencies, [50, 95, 99], method="inverted_cdf") * 1e3).tolist()
    return Figures(
        frames_per_second=frames_per_second,
        examined=len(latencies),
        skipped=skipped,
        p50_ms=p50,
        p95_ms=p95,
        p99_ms=p99,
        stages=Stages(*np.mean(stages, axis=0).tolist()) if stages else None,
        boxes_per_frame=None if boxes is None else boxes / len(latencies),
    )
