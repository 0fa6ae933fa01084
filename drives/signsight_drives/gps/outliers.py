"""Drops the fixes that a road vehicle cannot have made, and joins what two receivers say."""

import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

from signsight_drives.gps.route import LONGEST_GAP, Fix, Route

_TOP_SPEED = 100.0  # metres a second
_TOP_ACCELERATION = 10.0  # metres a second squared
_NOISE_METRES = 15.0
_SAME_ROAD_METRES = 60.0  # two receivers in one vehicle also differ by a second or so
_FROZEN_METRES = 1.0
_LOCAL_JUMP_METRES = 1000.0  # a receiver that catches up after a tunnel jumps less than this
_CATCH_UP_SECONDS = 10.0
_UNRELATED_SECONDS = 600.0  # after so long, a logger may have been flown elsewhere
_FEW = 2  # fixes, which cannot vouch for each other
_MINORITY = 1 / 3
_MOST_RIVALS = 8  # keeps the work linear in a log of noise
_FILL_SECONDS = 1.5
_TIME = attrgetter("time")

_Segment = list[Fix]
"""Fixes in order of time, each within reach of the one before."""
_Period = tuple[float, float]


def can_reach(before: Fix, after: Fix) -> bool:
    reach = _NOISE_METRES + _TOP_SPEED * abs(after.time - before.time)
    return before.position.distance(after.position) <= reach


def plausible(tracks: Iterable[Iterable[Fix]]) -> list[Fix]:
    """The tracks as one, in order of time.

    Where fixes contradict each other, the side that is plainly wrong is dropped, or else both.
    """
    segments = [segment for track in tracks for segment in _segments(track)]
    segments = sorted(_without_strays(segments), key=lambda segment: segment[0].time)
    doubted: list[list[_Period]] = [[] for _ in segments]
    for first, second in _neighbours(segments):
        periods = _doubted_periods(segments[first], segments[second])
        for index, period in zip((first, second), periods, strict=True):
            if period:
                doubted[index].append(period)
    kept = {
        fix.time: fix
        for segment, periods in zip(segments, doubted, strict=True)
        for fix in _outside(segment, periods)
    }
    return _without_spikes(sorted(kept.values(), key=_TIME))


def agree(fixes: Iterable[Fix], route: Route, shift: float = 0) -> bool | None:
    """Whether both tell of one road, with `shift` added to the fixes' times.

    None if they share no moment.
    """
    distances = [
        fix.position.distance(position) for fix in fixes if (position := route.at(fix.time + shift))
    ]
    return statistics.median(distances) <= _SAME_ROAD_METRES if distances else None


def filled(preferred: Sequence[Fix], other: Sequence[Fix]) -> list[Fix]:
    """The preferred fixes, with the other's in their gaps."""
    route = Route(preferred)
    extra = [
        fix
        for fix in other
        if not route.between(fix.time - _FILL_SECONDS, fix.time + _FILL_SECONDS)
    ]
    return sorted([*preferred, *extra], key=_TIME)


def _segments(track: Iterable[Fix]) -> list[_Segment]:
    segments: list[_Segment] = []
    recent: list[_Segment] = []  # the last to have grown is first
    for fix in sorted((fix for fix in track if fix.position.is_real), key=_TIME):
        for segment in recent:
            if fix.time - segment[-1].time <= LONGEST_GAP and can_reach(segment[-1], fix):
                break
        else:
            segments.append(segment := [])
        segment.append(fix)
        recent = [segment, *(other for other in recent if other is not segment)][:_MOST_RIVALS]
    return segments


def _is_jump(before: Fix, after: Fix) -> bool:
    return after.time - before.time < _UNRELATED_SECONDS and not can_reach(before, after)


def _without_strays(segments: list[_Segment]) -> list[_Segment]:
    """Drops each segment that begins or ends with a jump, and is too short or never moves.

    A receiver repeats its last known place until it has a lock.
    """
    fixes = sorted((fix for segment in segments for fix in segment), key=_TIME)
    disputed = {fix for pair in pairwise(fixes) if _is_jump(*pair) for fix in pair}
    return [
        segment
        for segment in segments
        if disputed.isdisjoint((segment[0], segment[-1]))
        or (len(segment) > _FEW and not _is_frozen(segment))
    ]


def _neighbours(segments: list[_Segment]) -> Iterator[tuple[int, int]]:
    """Pairs of indices: each segment, after those earlier ones that end last."""
    latest: list[int] = []
    for index in range(len(segments)):
        yield from ((earlier, index) for earlier in latest)
        latest = sorted([*latest, index], key=lambda one: segments[one][-1].time)[-_MOST_RIVALS:]


def _doubted_periods(first: _Segment, second: _Segment) -> tuple[_Period | None, _Period | None]:
    """What each must give up because of the other. The second begins no earlier."""
    start, end = second[0].time, min(first[-1].time, second[-1].time)
    whole_first, whole_second = (first[0].time, first[-1].time), (start, second[-1].time)
    if start <= end:
        meanwhile = first[
            bisect_left(first, start, key=_TIME) : bisect_right(first, end, key=_TIME)
        ]
        if not meanwhile:  # the receiver left its track, and came back to it
            nearest = first[bisect_left(first, start, key=_TIME) - 1]
            return None, (None if can_reach(nearest, second[0]) else whole_second)
        if agree(meanwhile, Route(second[: bisect_right(second, end, key=_TIME) + 1])):
            return None, None
        return (start, end), (start, end)
    if not _is_jump(first[-1], second[0]):
        return None, None
    if len(first) <= _MINORITY * len(second) and _is_brief(first):
        return whole_first, None
    if len(second) <= _MINORITY * len(first) and _is_brief(second):
        return None, whole_second
    if first[-1].position.distance(second[0].position) <= _LOCAL_JUMP_METRES:
        return (end - _CATCH_UP_SECONDS, end), (start, start + _CATCH_UP_SECONDS)
    return whole_first, whole_second


def _is_frozen(segment: _Segment) -> bool:
    origin = segment[0].position
    return all(origin.distance(fix.position) <= _FROZEN_METRES for fix in segment)


def _is_brief(segment: _Segment) -> bool:
    return segment[-1].time - segment[0].time < _UNRELATED_SECONDS


def _outside(segment: _Segment, periods: list[_Period]) -> Iterator[Fix]:
    done = 0
    for start, end in sorted(periods):
        yield from segment[done : bisect_left(segment, start, key=_TIME)]
        done = max(done, bisect_right(segment, end, key=_TIME))
    yield from segment[done:]


def _without_spikes(fixes: list[Fix]) -> list[Fix]:
    """Drops each fix that is within reach, but needs an impossible swerve."""
    swerves = [0.0, *map(_swerve, fixes, fixes[1:], fixes[2:]), 0.0]
    # A spike makes its neighbours seem to swerve too, by half as much.
    return [
        fix
        for index, fix in enumerate(fixes)
        if swerves[index] <= 0 or swerves[index] < max(swerves[index - 1 : index + 2])
    ]


def _swerve(before: Fix, fix: Fix, after: Fix) -> float:
    """Metres by which the fix is further from its neighbours' line than a vehicle can be."""
    since, until = fix.time - before.time, after.time - fix.time
    expected = before.position.towards(after.position, since / (since + until))
    return fix.position.distance(expected) - _NOISE_METRES - _TOP_ACCELERATION * since * until / 2
