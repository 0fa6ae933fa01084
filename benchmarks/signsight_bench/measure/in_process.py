"""Times the model alone and the whole detector, with no server, from one calling thread."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice

from signsight_bench.measure.memory import memory_samples
from signsight_bench.measure.timing import repeat, summarise
from signsight_bench.report import Case, Figures
from signsight_core.errors import FrameError
from signsight_core.media.pictures import decode_picture
from signsight_core.selection import Selection
from signsight_models.detector import Detector


def time_cases(
    load: Callable[[], Detector],
    cases: Sequence[Case],
    frames: Mapping[str, Sequence[bytes]],
    seconds: float,
) -> list[Figures]:
    """`frames` is by size. Give it a process of its own, whose memory is then the detector's."""
    detector = load()
    return [
        time_batches(detector, frames[c.size], c.batch or 1, seconds, decoded=c.wire == "pixels")
        for c in cases
    ]


def time_batches(
    detector: Detector, jpegs: Sequence[bytes], batch: int, seconds: float, *, decoded: bool = False
) -> Figures:
    """With `decoded`, the detector is given pixels, and decoding them is not timed."""
    supply, selections = cycle(jpegs), [Selection.of(detector.manifest)] * batch

    def infer() -> tuple[float, float, float, int]:
        sources = [decode_picture(jpeg) if decoded else jpeg for jpeg in islice(supply, batch)]
        result, boxes = detector.infer(sources, selections), 0
        for outcome in result.outcomes:
            if isinstance(outcome, FrameError):
                raise outcome
            boxes += len(outcome.detections)
        return result.decode, result.find, result.read, boxes

    infer()
    with memory_samples(os.getpid()) as memory:
        calls = repeat(infer, seconds)
    took = [sum(stages) for *stages, _ in calls]
    figures = summarise(
        batch * len(took) / sum(took),
        took * batch,  # a frame waits for its whole batch
        [(0, *(1e3 * stage for stage in stages), batch) for *stages, _ in calls],
        boxes=sum(boxes for *_, boxes in calls),
    )
    return replace(figures, peak_memory_mb=max(memory))
