"""Which clips follow on from one another."""

import statistics
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from signsight_drives.clocks.evidence import SLACK, Timing

_WHOLE_SECOND = 0.9  # clocks show whole seconds, so a smaller gap or overlap may be none


def group_into_drives(timings: Iterable[Timing]) -> list[list[Timing]]:
    """Front and rear clips may alternate: each is joined to the last with a name like its own."""
    drives: list[list[Timing]] = []
    latest: dict[tuple[str, str], list[Timing]] = {}
    for timing in timings:
        series = timing.name.series
        if series not in latest or not _follows(latest[series][-1], timing):
            latest[series] = []
            drives.append(latest[series])
        latest[series].append(timing)
    return drives


def offsets(drive: Sequence[Timing]) -> list[float]:
    """Seconds of footage from the drive's first frame to each clip's."""
    gaps = [gap for pair in pairwise(drive) if (gap := gap_between(*pair)) is not None]
    usual = statistics.median(gaps) if gaps else 0
    usual = usual if abs(usual) >= _WHOLE_SECOND else 0
    steps = ((timing.length + usual) / timing.time_scale for timing in drive[:-1])
    return list(accumulate(steps, initial=0.0))


def gap_between(first: Timing, second: Timing) -> float | None:
    """In real seconds, and negative for an overlap. None if no clock tells."""
    gaps = []
    if first.camera_time and second.camera_time:
        gaps.append(second.camera_time.start - first.camera_time.start - first.length)
    if first.start is not None and second.start is not None:
        gaps.append(second.start - first.start - first.length)
    if not gaps and first.name.chapter is not None and second.name.is_next_after(first.name):
        return 0
    # A camera's clock is the steadier from clip to clip, unless it has been set in between.
    return next((gap for gap in gaps if abs(gap - gaps[-1]) <= SLACK), None)


def _follows(first: Timing, second: Timing) -> bool:
    if not (first.length and second.length):
        return False
    if (gap := gap_between(first, second)) is not None:
        return -min(SLACK, first.length) < gap <= SLACK
    return second.name.is_next_after(first.name)
