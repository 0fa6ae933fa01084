"""Dates clips by their camera's clock, once the logs leave it only one time zone."""

from collections.abc import Sequence

from signsight_drives.clocks.evidence import SLACK, CameraTime, Timing, Zone
from signsight_drives.clocks.own_logs import Window, period
from signsight_drives.gps.route import Route
from signsight_drives.times import ZONES, zone_between

_PINNED_SECONDS = 2.0  # the middle of so narrow a window is right to a second
_MOST_NAMED = 4  # offsets in a message
_DISAGREES = (
    "its creation time does not bear out the time in its name. "
    "Give --start, --clock-offset or, for a time-lapse, --time-scale"
)


def date_by_own_logs(drive: Sequence[Timing]) -> None:
    """For a drive with logs of its own, none of which runs from end to end of its clip."""
    clocked = _undated(drive)
    logged = [(timing, clock) for timing, clock in clocked if timing.own_fixes]
    if not logged:
        return
    # What must be added to the camera's clock, for every clip to suit its log.
    windows = [(Window.of(t.own_fixes, t.length), clock.start) for t, clock in logged]
    allowed = Window(
        max(window.earliest - start for window, start in windows),
        min(window.latest - start for window, start in windows),
    )
    timing, clock = logged[0]
    fitting = [-zone for zone in ZONES if allowed.holds(-zone)]
    if not fitting and clock.may_be_end:
        fitting = [-zone - timing.length for zone in ZONES if allowed.holds(-zone - timing.length)]
    if 0 in fitting and clock.zone in (Zone.UTC, Zone.PRESUMED_UTC):
        _shift(clocked, 0)
    elif len(fitting) == 1:
        _shift(clocked, fitting[0])
    elif fitting:
        _doubt(clocked, _several(fitting))
    elif abs(allowed.width) <= _PINNED_SECONDS:
        _shift(clocked, (allowed.earliest + allowed.latest) / 2)
    elif clock.zone is not Zone.LOCAL and _is_a_loggers(timing, clock):
        _shift(clocked, 0)
    else:
        first, _ = period(timing.own_fixes, timing.length)
        _doubt(
            clocked,
            f"its GPS log begins {first - clock.start:+.0f} s from it, which no time zone "
            "explains. Give --clock-offset or --start",
        )


def _is_a_loggers(timing: Timing, clock: CameraTime) -> bool:
    """Whether the sidecar was recorded apart from the clip: it is longer, and overlaps it."""
    first, last = period(timing.own_fixes, timing.length)
    overlaps = first < clock.start + timing.length and clock.start < last
    return overlaps and not timing.track.fixes and last - first > timing.length + SLACK


def start_by_length(drive: Sequence[Timing], route: Route) -> float | None:
    """The route's first fix, if it is as long as the drive, and no clock says otherwise."""
    length = sum(timing.length for timing in drive)
    first, last = period(route.fixes, length)
    if abs(last - first - length) > SLACK:
        return None
    if not (clock := drive[0].camera_time):
        return first
    starts = [clock.start, *[clock.start - drive[0].length] * clock.may_be_end]
    for start in starts:
        zone = zone_between(start, first, SLACK)
        if zone == 0 or (zone is not None and clock.zone is not Zone.UTC):
            return start - zone
    return None


def date_by_clock(device: Sequence[Timing], route: Route | None) -> str | None:
    """For one camera's clips that have nothing but its clock. Returns a caution, if there is one.

    A log that was not made with the clips may be of another drive, so it can show that the zone
    is in doubt, but never that it is any other than UTC.
    """
    clocked = [(timing, clock) for timing, clock in _undated(device) if not timing.own_fixes]
    fitting = _best_shifts(clocked, route) if route else []
    rivals = [shift for shift in fitting if shift]
    caution = None
    for pair in clocked:
        timing, clock = pair
        is_only_named = timing.recording.created is None
        if clock.zone is Zone.LOCAL and not is_only_named:
            _doubt([pair], _DISAGREES)
        elif clock.zone is Zone.LOCAL and fitting != [0]:
            _doubt([pair], f"the time in its name has no zone. Give {_suggested(fitting)}")
        elif clock.zone is Zone.SUSPECT and rivals and route and _is_covered(pair, route, 0):
            _doubt([pair], _several([0, *rivals]))
        else:
            _shift([pair], 0)
            if clock.zone is Zone.PRESUMED_UTC and rivals and 0 in fitting:
                caution = (
                    f"{timing.recording.path}: its creation time is taken as UTC, and the GPS log "
                    "is too long to confirm that. If it is local time, give --clock-offset"
                )
    return caution


def suggest_offset(drive: Sequence[Timing], route: Route) -> str:
    """The option that would lay a drive on a route that it misses."""
    clocked = [(timing, timing.camera_time) for timing in drive if timing.camera_time]
    return _suggested(_best_shifts(clocked, route))


def _best_shifts(clocked: Sequence[tuple[Timing, CameraTime]], route: Route) -> list[int]:
    """The zones' offsets that put the most clips on the route."""
    counts = {-zone: sum(_is_covered(pair, route, -zone) for pair in clocked) for zone in ZONES}
    most = max(counts.values())
    return [shift for shift, count in counts.items() if count and count == most]


def _is_covered(pair: tuple[Timing, CameraTime], route: Route, shift: float) -> bool:
    timing, clock = pair
    start, end = clock.start + shift, clock.start + shift + timing.length
    return bool(route.at(start) or route.between(start, end))


def _suggested(shifts: Sequence[float]) -> str:
    if not shifts:
        return "--clock-offset"
    named = ", ".join(f"{shift:.0f}" for shift in shifts[:_MOST_NAMED])
    return f"--clock-offset (the GPS log fits {named}{', …' * (len(shifts) > _MOST_NAMED)})"


def _several(shifts: Sequence[float]) -> str:
    return f"its clock shows local time, in an unknown zone. Give {_suggested(shifts)}"


def _undated(timings: Sequence[Timing]) -> list[tuple[Timing, CameraTime]]:
    return [
        (t, t.camera_time) for t in timings if t.camera_time and t.start is None and not t.doubt
    ]


def _shift(clocked: Sequence[tuple[Timing, CameraTime]], seconds: float) -> None:
    for timing, clock in clocked:
        timing.start = clock.start + seconds


def _doubt(clocked: Sequence[tuple[Timing, CameraTime]], why: str) -> None:
    for timing, _ in clocked:
        timing.doubt = why
