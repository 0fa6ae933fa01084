"""Times the model alone and the `Detector` API, from one calling thread."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from signsight_bench.figures import Figures, summarise
from signsight_bench.machine import forget_peak_memory, peak_memory_mb
from signsight_bench.report import Case
from signsight_core.media.pictures import decode_picture
from signsight_core.selection import Selection
from signsight_models.detector import BatchResult, Detector, Findings

_STAGES = ("decode", "find", "read")


class _WatchedDetector(Detector):
    """Keeps the stages' times, which `detect_batch` drops."""

    seen: list[BatchResult]

    def infer(self, *arguments: Any, **options: Any) -> BatchResult:
        self.seen.append(super().infer(*arguments, **options))
        return self.seen[-1]


def time_in_process(
    options: Mapping[str, Any],
    cases: Sequence[Case],
    frames: Mapping[str, Sequence[bytes]],
    seconds: float,
) -> list[Figures]:
    """`frames` is by size. Give it a process of its own, whose memory is then the detector's."""
    detector = _WatchedDetector(**options)
    return [_time(detector, case, cycle(frames[case.size]), seconds) for case in cases]


def _time(
    detector: _WatchedDetector, case: Case, supply: Iterator[bytes], seconds: float
) -> Figures:
    batch, selection = case.batch or 1, Selection.of(detector.manifest)

    def call() -> tuple[float, list[BatchResult]]:
        jpegs, detector.seen = list(islice(supply, batch)), []
        pictures = list(map(decode_picture, jpegs)) if case.kind == "model" else None
        started = time.perf_counter()
        if pictures:
            detector.infer(pictures, [selection] * batch)
        else:
            detector.detect_batch(jpegs)
        return time.perf_counter() - started, detector.seen

    call()
    forget_peak_memory(os.getpid())
    ends, calls = time.perf_counter() + seconds, [call()]
    while time.perf_counter() < ends:
        calls.append(call())
    latencies = [took for took, _ in calls] * batch  # a frame waits for its whole batch
    stages = [
        (0, *(1e3 * sum(getattr(part, name) for part in parts) for name in _STAGES), batch)
        for _, parts in calls
    ]
    outcomes = [outcome for _, parts in calls for part in parts for outcome in part.outcomes]
    if errors := [outcome for outcome in outcomes if not isinstance(outcome, Findings)]:
        raise errors[0]
    boxes = sum(len(found.detections) for found in outcomes if isinstance(found, Findings))
    figures = summarise(len(outcomes) / sum(took for took, _ in calls), latencies, stages, boxes)
    return replace(figures, peak_memory_mb=peak_memory_mb(os.getpid()))
