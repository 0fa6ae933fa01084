"""Each clip's start on its camera's own clock, from names, creation times and lengths."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from signsight_drives.clocks.evidence import SLACK, CameraTime, Stamp, Timing, Zone
from signsight_drives.times import DAY, HOUR, zone_between

_STAMP_SLACK = 5.0  # seconds; a phone takes a moment to begin a file, and to close it
_LAST_CHANGE_HOUR = 4  # summer time begins and ends in the small hours
_ZONES = {
    Stamp.UNKNOWN: Zone.PRESUMED_UTC,
    Stamp.UTC_START: Zone.UTC,
    Stamp.UTC_END: Zone.UTC,
    Stamp.LOCAL_START: Zone.SUSPECT,
}
_SHARED = "it shares its creation time with another clip. Give it alone, with --start"
_EITHER = "its creation time may be its start or its end. Give it alone, with --start"
_OVERLAPPING = "by their creation times, it overlaps another clip. Give --start"


def in_series(timings: Iterable[Timing]) -> list[list[Timing]]:
    """The clips of each lens of each camera, in the order of their names."""
    series = defaultdict(list)
    for timing in sorted(timings, key=lambda timing: timing.name.numbers):
        series[timing.name.series].append(timing)
    return list(series.values())


def read_clocks(all_series: Sequence[Sequence[Timing]]) -> None:
    """Sets each `camera_time`, or a doubt."""
    for series in all_series:
        stamped = defaultdict(list)
        for timing in series:
            stamped[timing.recording.created].append(timing)
        stamps_end = _stamps_end([timing for timing in series if timing.name.time is None])
        for created, sharers in stamped.items():
            if sharers[0].name.time is not None:
                _read_named(sharers, created)
            elif created is not None:
                _read_unnamed(sharers, created, stamps_end=stamps_end, is_per_clip=len(stamped) > 1)
        _doubt_overlaps(series)
        _undo_clock_changes(series)
    _doubt_unrelated_sharers(timing for series in all_series for timing in series)


def _read_named(sharers: Sequence[Timing], created: float | None) -> None:
    """A name holds the start. The creation time adds the zone, if it is a start or an end."""
    zones = (_zone_of_name(timing, created) for timing in (sharers[0], sharers[-1]))
    ahead = next((zone for zone in zones if zone is not None), None)
    for timing in sharers:
        timing.shares_creation_time = len(sharers) > 1
        if (named := timing.name.time) is None:
            continue
        if ahead is None:
            timing.camera_time = CameraTime(named, Zone.LOCAL)
        elif ahead or _ZONES[timing.recording.stamp] is Zone.UTC:
            timing.camera_time = CameraTime(named - ahead, Zone.UTC)
        else:
            timing.camera_time = CameraTime(named, Zone.SUSPECT)


def _zone_of_name(timing: Timing, created: float | None) -> int | None:
    if created is None or (named := timing.name.time) is None:
        return None
    starts = [created, created - timing.length]
    if timing.recording.stamp is Stamp.UTC_END:
        starts.reverse()
    zones = (zone_between(named, start, _STAMP_SLACK) for start in starts)
    return next((zone for zone in zones if zone is not None), None)


def _stamps_end(series: Sequence[Timing]) -> bool | None:
    """Whether creation times are the clips' ends. None if nothing tells.

    Casts doubt on two clips whose spacing alone hints at it.
    """
    lead = 0  # of the end over the start
    for timing in series:
        created = timing.recording.created
        if timing.recording.stamp is not Stamp.UNKNOWN:
            return timing.recording.stamp is Stamp.UTC_END
        if created is not None and timing.start is not None:
            lead += zone_between(created - timing.length, timing.start, SLACK) is not None
            lead -= zone_between(created, timing.start, SLACK) is not None
    spacings = [(_spacing(*pair), pair) for pair in pairwise(series)]
    lead += sum(spacing for spacing, _ in spacings)
    if lead == 1:
        for spacing, (first, second) in spacings:
            if spacing > 0 and second.length > first.length:  # or a pause of just that length
                first.doubt, second.doubt = first.doubt or _EITHER, second.doubt or _EITHER
                return None
    return lead > 0 if lead else None


def _spacing(first: Timing, second: Timing) -> int:
    """1 if their creation times lie as the ends of consecutive clips do, and -1 if as starts."""
    if not (first.recording.created and second.recording.created):
        return 0
    step = second.recording.created - first.recording.created
    return (abs(step - second.length) <= SLACK) - (abs(step - first.length) <= SLACK)


def _read_unnamed(
    sharers: Sequence[Timing], created: float, *, stamps_end: bool | None, is_per_clip: bool
) -> None:
    zone = _ZONES[sharers[0].recording.stamp]
    if sharers[0].name.chapter and not is_per_clip:
        for timing in sharers:
            timing.doubt = timing.doubt or (
                "its creation time may be that of the recording's first chapter. "
                "Give the earlier chapters too, or --start"
            )
    elif len(sharers) == 1:
        start = created - sharers[0].length if stamps_end else created
        sharers[0].camera_time = CameraTime(start, zone, may_be_end=stamps_end is None)
    else:  # parts of one recording, each of which bears the time of the first
        is_unbroken, start = not stamps_end, created
        for previous, timing in zip([None, *sharers], sharers, strict=False):
            if previous:
                is_unbroken &= bool(previous.length) and timing.name.is_next_after(previous.name)
                start += previous.length
            if is_unbroken:
                timing.camera_time = CameraTime(start, zone)
            else:
                timing.doubt = timing.doubt or _SHARED


def _doubt_overlaps(series: Sequence[Timing]) -> None:
    """One lens cannot film two clips at once, so such creation times are those of a copy."""
    unnamed = [(t, t.camera_time.start) for t in series if t.camera_time and t.name.time is None]
    for (first, start), (second, next_start) in pairwise(unnamed):
        if abs(next_start - start) < min(first.length, second.length) - SLACK:
            for timing in (first, second):
                timing.camera_time = None
                timing.doubt = timing.doubt or _OVERLAPPING


def _doubt_unrelated_sharers(timings: Iterable[Timing]) -> None:
    """Files cut from one recording keep its creation time. Only numbers give their order."""
    sharers = defaultdict(list)
    for timing in timings:
        if timing.name.time is None and not timing.name.lens and timing.camera_time:
            sharers[timing.recording.path.parent, timing.recording.created].append(timing)
    for group in sharers.values():
        # Under another ending, it is the same footage in another format.
        if len({timing.name.device.rpartition(".")[0] for timing in group}) > 1:
            for timing in group:
                timing.camera_time, timing.doubt = None, timing.doubt or _SHARED


def _undo_clock_changes(series: Sequence[Timing]) -> None:
    """Keeps a local clock in one zone through a drive in which summer time begins or ends."""
    waiting = {
        round(timing.camera_time.start): timing
        for timing in series
        if timing.camera_time and timing.camera_time.zone in (Zone.LOCAL, Zone.SUSPECT)
    }

    def begins_at(time: float) -> Timing | None:
        near = (round(time) + step for step in (0, -1, 1, -2, 2))
        return next((waiting[second] for second in near if second in waiting), None)

    for timing in list(waiting.values()):
        if not (clock := timing.camera_time) or round(clock.start) not in waiting:
            continue
        end = clock.start + timing.length
        passes_hour = end // HOUR > clock.start // HOUR and end % DAY // HOUR <= _LAST_CHANGE_HOUR
        if not passes_hour or begins_at(end):
            continue
        for jump in (HOUR, -HOUR):
            while (later := begins_at(end + jump)) and later is not timing and later.camera_time:
                del waiting[round(later.camera_time.start)]
                later.camera_time = replace(later.camera_time, start=later.camera_time.start - jump)
                end = later.camera_time.start + later.length
