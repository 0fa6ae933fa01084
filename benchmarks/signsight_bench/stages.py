"""Times each stage of the detector, with no server."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from signsight_core.selection import Selection
from signsight_models.detector import Detector


@dataclass(frozen=True)
class StageTimes:
    """Median milliseconds for a whole batch, on one thread."""

    batch: int
    decode_ms: float
    find_ms: float
    read_ms: float
    frames_per_second: float


def time_stages(
    detector: Detector, frames: Sequence[bytes], batch: int, seconds: float
) -> StageTimes:
    """On a GPU, the end of decoding may be counted under finding. Their sum is exact."""
    supply, selections = cycle(frames), [Selection.of(detector.manifest)] * batch
    detector.infer(list(islice(supply, batch)), selections)
    ends = time.perf_counter() + seconds
    runs = [detector.infer(list(islice(supply, batch)), selections)]
    while time.perf_counter() < ends:
        runs.append(detector.infer(list(islice(supply, batch)), selections))
    stages = [(run.decode, run.find, run.read) for run in runs]
    decode, find, read = (statistics.median(stage) * 1e3 for stage in zip(*stages, strict=True))
    return StageTimes(batch, decode, find, read, batch / statistics.mean(map(sum, stages)))
