"""How video time maps to real time: at its own speed, as a time-lapse or in slow motion."""

import math
import statistics
from collections.abc import Sequence

from signsight_drives.clocks.evidence import SLACK, Timing
from signsight_drives.clocks.own_logs import FIX_SECONDS, period, start_if_as_long
from signsight_drives.gps.route import Fix
from signsight_drives.times import zone_between

_OVERLONG = 1.5  # times the video's length
_ZONE_STEP = 15 * 60

_SyncPoints = list[tuple[float, float]]
"""Seconds of video with their POSIX times."""


def synchronise(series: Sequence[Timing]) -> None:
    """Dates each clip whose track says which second of the video holds each fix."""
    synchronised = [(timing, points) for timing in series if (points := _sync_points(timing))]
    scales: list[float] = []
    for timing, points in sorted(synchronised, key=lambda pair: -len(pair[1])):
        is_brief = points[-1][1] - points[0][1] < SLACK
        if is_brief and scales:  # it cannot show its speed, but the camera's other clips have
            timing.time_scale = statistics.median_low(scales)
        _fit(timing, points)
        scales.append(timing.time_scale)


def _sync_points(timing: Timing) -> _SyncPoints:
    fixes, seconds = timing.track.fixes, timing.recording.seconds
    if not (fixes and (sample_times := timing.track.sample_times)):
        return []
    first, last = period(fixes, timing.length)
    points: _SyncPoints = []
    for time, _ in fixes:
        second = sample_times.get(time)
        if second is not None and first <= time <= last and (not points or second > points[-1][0]):
            points.append((second, time))
    # BlackVue counts its samples in real seconds, even in a time-lapse.
    if seconds and points and points[-1][0] > _OVERLONG * seconds + SLACK:
        return []
    return points


def _fit(timing: Timing, points: _SyncPoints) -> None:
    """A straight line where one fits, and else the points themselves."""
    (first, _), (last, _) = points[0], points[-1]
    if pairs := list(zip(points, points[len(points) // 2 or 1 :], strict=False)):
        scale = statistics.median((b[1] - a[1]) / (b[0] - a[0]) for a, b in pairs)
        if abs(scale - timing.time_scale) * (last - first) > FIX_SECONDS:
            timing.time_scale = scale
        elif not 1 / 2 <= scale / timing.time_scale <= 2:
            _refuse(timing)
    starts = [time - second * timing.time_scale for second, time in points]
    timing.start = statistics.median(starts)
    if max(abs(start - timing.start) for start in starts) > FIX_SECONDS:
        timing.start, timing.sync_points = starts[0], points


def infer_time_scales(series: Sequence[Timing]) -> None:
    """For the clips that `synchronise` left, and that do not state their speed.

    A log that is longer than its clip may only have run on, and a shorter one may have lost its
    lock, so its length needs a second witness.
    """
    rows = zip([None, *series], series, [*series[1:], None], strict=False)
    unknown = [row for row in rows if row[1].start is None and not row[1].recording.time_scale]
    for previous, timing, following in unknown:
        if (scale := _round_scale(timing.own_fixes, timing.recording.seconds)) and (
            (scale > 1 and (timing.track.fixes or timing.name.is_time_lapse))
            or (previous and previous.time_scale == scale)
            or _is_stamped_as_long(timing, following)
        ):
            timing.time_scale = scale
    for previous, timing, following in unknown:
        is_suspected = (
            timing.name.is_time_lapse
            or _span(timing.track.fixes, timing.length) > _OVERLONG * timing.length + SLACK
            or any(_is_scaled_neighbour(timing, other) for other in (previous, following) if other)
        )
        is_settled = timing.time_scale != 1 or start_if_as_long(timing.own_fixes, timing.length)
        if timing.length and is_suspected and not is_settled:
            _refuse(timing)


def _refuse(timing: Timing) -> None:
    timing.doubt = "it may be a time-lapse or slow motion, of unknown speed. Give --time-scale"
    timing.is_refused = True


def _span(fixes: Sequence[Fix], length: float) -> float:
    first, last = period(fixes, length) if fixes else (0, 0)
    return last - first


def _round_scale(fixes: Sequence[Fix], seconds: float) -> float | None:
    """The whole number, or one over a whole number, that makes the video as long as its log."""
    span = _span(fixes, seconds)
    if not (span and seconds) or abs(span - seconds) <= SLACK:
        return None
    scale = round(span / seconds) if span > seconds else 1 / round(seconds / span)
    return scale if scale != 1 and abs(scale * seconds - span) <= FIX_SECONDS else None


def _is_stamped_as_long(timing: Timing, following: Timing | None) -> bool:
    """Whether the camera's own times, too, have the clip run from its first fix to its last."""
    first, last = period(timing.own_fixes, timing.length)
    named, created = timing.name.time, timing.recording.created
    stamps = [(named, created)]
    if following:
        stamps += [(named, following.name.time), (created, following.recording.created)]
    return any(
        zone_between(start, first, SLACK) is not None and zone_between(end, last, SLACK) is not None
        for start, end in stamps
        if start and end and abs(math.remainder(end - start, _ZONE_STEP)) > 2 * SLACK
    )


def _is_scaled_neighbour(timing: Timing, other: Timing) -> bool:
    """Whether the other's GPS shows it not to run at real speed, and the two may be one drive."""
    if other.time_scale == 1 or other.recording.time_scale:
        return False
    if timing.name.time is None or other.name.time is None:
        return timing.name.is_next_after(other.name) or other.name.is_next_after(timing.name)
    longest = max(other.length, timing.recording.seconds * other.time_scale)
    return abs(timing.name.time - other.name.time) <= longest + SLACK
