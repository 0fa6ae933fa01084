"""Carries what GPS has shown about a camera's clock over to its other clips."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from signsight_drives.clocks.evidence import SLACK, Timing
from signsight_drives.clocks.joins import gap_between
from signsight_drives.clocks.own_logs import Window
from signsight_drives.times import DAY, HOUR, zone_between

_DAY_BEGINS = 4 * HOUR  # after any change to or from summer time
_NEAR_SECONDS = 50 * 60  # less than such a change


def drop_repeated_sidecars(series: Sequence[Timing]) -> None:
    """One lens cannot film two clips at once. Of two such sidecars, a clock must vouch for one."""
    dated = [t for t in series if t.start is not None and t.sidecar and not t.track.fixes]
    starts = sorted(((timing.start or 0, timing) for timing in dated), key=lambda pair: pair[0])
    for (start, first), (next_start, second) in pairwise(starts):
        stamps = [timing.name.time or timing.recording.created for timing in (first, second)]
        if next_start - start > SLACK or stamps[0] == stamps[1]:
            continue
        for timing in (first, second):
            if timing.camera_time and zone_between(timing.camera_time.start, start, SLACK) is None:
                timing.start, timing.sidecar = None, ()


def spread_along(drive: Sequence[Timing]) -> None:
    """Dates a drive's clips from those beside them.

    Where only numbers join two clips, their own log or the far side must confirm the join.
    """
    forwards, backwards = _predicted(drive, 1), _predicted(drive[::-1], -1)
    for timing in drive:
        guesses = [found[timing] for found in (forwards, backwards) if timing in found]
        sides_agree = len(guesses) > 1 and abs(guesses[0][0] - guesses[1][0]) <= SLACK
        for start, is_sure in guesses:
            if (is_sure or sides_agree or timing.own_fixes) and _suits_own_log(timing, start):
                timing.start = start
                break


def _predicted(drive: Sequence[Timing], direction: int) -> dict[Timing, tuple[float, bool]]:
    """Each undated clip's start by the last dated one, and whether every join between is sure."""
    predicted: dict[Timing, tuple[float, bool]] = {}
    for known, timing in pairwise(drive):
        basis = predicted.get(known) if known.start is None else (known.start, True)
        if basis and timing.start is None:
            first, second = (known, timing)[::direction]
            gap = gap_between(first, second)
            start = basis[0] + direction * (first.length + (gap or 0))
            predicted[timing] = start, basis[1] and gap is not None
    return predicted


def spread_across(timings: Iterable[Timing]) -> None:
    """Corrects a camera's other drives and lenses by the nearest dated clip of the same day."""
    devices = defaultdict(list)
    for timing in timings:
        devices[timing.name.device].append(timing)
    for device in devices.values():
        known = sorted(
            (timing.camera_time.start, timing.start - timing.camera_time.start)
            for timing in device
            if timing.camera_time and timing.start is not None
        )
        for timing in device:
            if known and timing.start is None:
                _correct(timing, known)


def _correct(timing: Timing, known: Sequence[tuple[float, float]]) -> None:
    if not (clock := timing.camera_time):
        return
    index = bisect_left(known, (clock.start,))
    near = known[max(0, index - 1) : index + 1]
    time, error = min(near, key=lambda one: abs(one[0] - clock.start))
    is_same_day = (time - _DAY_BEGINS) // DAY == (clock.start - _DAY_BEGINS) // DAY
    if is_same_day or abs(time - clock.start) <= _NEAR_SECONDS:
        if _suits_own_log(timing, clock.start + error):
            timing.start = clock.start + error
    elif abs(error) > SLACK and not timing.own_fixes:
        timing.doubt = timing.doubt or (
            f"on another day its camera's clock needed {error:+.0f} s. Give --clock-offset"
        )


def _suits_own_log(timing: Timing, start: float) -> bool:
    if not timing.own_fixes:
        return True
    window = Window.of(timing.own_fixes, timing.length)
    return window.earliest - SLACK <= start <= window.latest + SLACK
