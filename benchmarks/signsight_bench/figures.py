"""What one measurement gives, whoever is measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stages:
    """Mean milliseconds for a whole batch."""

    queue_ms: float
    decode_ms: float
    find_ms: float
    read_ms: float
    batch_size: float


@dataclass(frozen=True, kw_only=True)
class Figures:
    frames_per_second: float
    examined: int = 0
    skipped: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    """Of the frames that were examined."""
    stages: Stages | None = None
    boxes_per_frame: float | None = None
    peak_memory_mb: float | None = None
    joining_seconds: float | None = None
    """Until every stream had its first reply, which is before the measurement."""

    @property
    def skipped_share(self) -> float:
        return self.skipped / max(1, self.skipped + self.examined)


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
