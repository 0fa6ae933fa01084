"""What a clip's own track and sidecar log say about its start."""

import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from signsight_drives.clocks.evidence import Recording
from signsight_drives.gps.route import Fix
from signsight_drives.times import zone_between

FIX_SECONDS = 1.2
"""Between a receiver's fixes, with a little jitter."""

_WHOLE_SECOND = 1.0
_MOST_STALE = 2  # fixes at either end
_STALE_GAPS = 10  # times the usual gap between fixes


class Window(NamedTuple):
    """The starts at which a clip lies within its log, or its log within it."""

    earliest: float
    latest: float

    @classmethod
    def of(cls, fixes: Sequence[Fix], length: float) -> "Window":
        first, last = period(fixes, length)
        return cls(*sorted((first, last - length)))

    @property
    def width(self) -> float:
        return self.latest - self.earliest

    def holds(self, start: float) -> bool:
        return self.earliest - FIX_SECONDS <= start <= self.latest + FIX_SECONDS


def period(fixes: Sequence[Fix], length: float) -> tuple[float, float]:
    """The first and last times, leaving out a stray such as a last fix from before power-off."""
    times = [fix.time for fix in fixes]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    if len(gaps) <= _MOST_STALE:
        return times[0], times[-1]
    too_long = max(length, _STALE_GAPS * statistics.median_low(gaps))
    ends = range(1, min(_MOST_STALE, len(gaps) // 2) + 1)
    first = max((count for count in ends if gaps[count - 1] > too_long), default=0)
    last = max((count for count in ends if gaps[-count] > too_long), default=0)
    return times[first], times[-1 - last]


def start_if_as_long(fixes: Sequence[Fix], length: float) -> float | None:
    """A log that runs from end to end of its clip begins with it."""
    if fixes and length and Window.of(fixes, length).width <= FIX_SECONDS:
        return period(fixes, length)[0]
    return None


def to_the_second(start: float, recording: Recording) -> float:
    """A log's first fix comes up to a second after the first frame. A right clock says when."""
    created, named = recording.created, recording.name.time
    if created is not None and abs(created - start) <= _WHOLE_SECOND:
        return created
    for clock in filter(None, (named, created)):
        if (zone := zone_between(clock, start - _WHOLE_SECOND / 2, _WHOLE_SECOND / 2)) is not None:
            return clock - zone
    return start
