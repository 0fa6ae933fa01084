"""Weighs the evidence, from the strongest down. A clip that it cannot date stays undated."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from signsight_core.errors import SettingError
from signsight_drives.clocks import logs, neighbours, own_logs, time_scales, zones
from signsight_drives.clocks.camera import in_series, read_clocks
from signsight_drives.clocks.evidence import SLACK, Overrides, Recording, Stamp, Timing, Zone
from signsight_drives.clocks.joins import group_into_drives, offsets
from signsight_drives.clocks.routes import lay_routes
from signsight_drives.gps.route import Route

ONE_DRIVE_ONLY = "--start dates one drive: for other inputs, use --clock-offset"


def date_recordings(
    recordings: Sequence[Recording], overrides: Overrides
) -> tuple[list[Timing], list[str]]:
    """Each recording's place in time and its route, in the same order, and any cautions."""
    overrides = _without_rollover(overrides, recordings)
    timings = [logs.reconciled(recording, overrides) for recording in recordings]
    all_series = in_series(timings)
    for series in all_series:
        _date_by_own_gps(series, overrides)
    read_clocks(all_series)
    for series in all_series:
        neighbours.drop_repeated_sidecars(series)
    drives = [drive for series in all_series for drive in group_into_drives(_by_clock(series))]
    cautions = []
    if overrides.sets_clock:
        _date_as_told(drives, overrides)
    else:
        cautions = _date_by_inference(drives, overrides.route)
    for timing in timings:
        if timing.is_refused:
            timing.start, timing.sync_points = None, ()
    lay_routes(timings, overrides.route)
    return timings, cautions


def _without_rollover(overrides: Overrides, recordings: Sequence[Recording]) -> Overrides:
    fixes = overrides.route.fixes if overrides.route else []
    if not fixes:
        return replace(overrides, route=None)
    shift = max(
        (logs.rollover(fixes, logs.camera_date(r, overrides)) for r in recordings), default=0
    )
    return replace(overrides, route=Route(logs.later(fixes, shift))) if shift else overrides


def _by_clock(series: list[Timing]) -> list[Timing]:
    """In the order of their names, if any has no clock."""
    starts = {timing: timing.camera_time.start for timing in series if timing.camera_time}
    return sorted(series, key=starts.__getitem__) if len(starts) == len(series) else series


def _date_by_own_gps(series: list[Timing], overrides: Overrides) -> None:
    time_scales.synchronise(series)
    if not overrides.time_scale:
        time_scales.infer_time_scales(series)
    for timing in series:
        if timing.start is not None:
            continue
        timing.start = own_logs.start_if_as_long(timing.track.fixes, timing.length)
        if timing.start is None and not overrides.sets_clock:
            timing.start = own_logs.start_if_as_long(timing.sidecar, timing.length)
        if timing.start is not None:
            timing.start = own_logs.to_the_second(timing.start, timing.recording)


def _date_as_told(drives: list[list[Timing]], overrides: Overrides) -> None:
    added, route = overrides.clock_offset or 0, overrides.route
    if overrides.start is not None and len(_only_drives(drives)) < len(drives):
        raise SettingError(ONE_DRIVE_ONLY)
    clockless = _only_drives([drive for drive in drives if not drive[0].camera_time])
    for drive in drives:
        neighbours.spread_along(drive)
        if overrides.start is not None:
            _lay_from(drive, overrides.start + added)
            continue
        for timing in drive:
            if timing.start is not None:
                continue
            if (clock := _clock_to_correct(timing, added, route)) is not None:
                timing.start = clock + added
            elif timing.own_fixes:
                timing.start = timing.own_fixes[0].time + added
        neighbours.spread_along(drive)
        if route and drive in clockless and not drive[0].recording.created:
            _lay_from(drive, route.fixes[0].time + added)


def _clock_to_correct(timing: Timing, added: float, route: Route | None) -> float | None:
    """Where the name and the creation time disagree, the log may tell which the user means."""
    if not (clock := timing.camera_time):
        return None
    created, route = timing.recording.created, route or Route(timing.own_fixes)
    if created is None or clock.zone is not Zone.LOCAL:
        return clock.start
    if timing.recording.stamp is Stamp.UTC_END:
        created -= timing.length

    def is_on_route(start: float) -> bool:
        return route.at(start + added + timing.length / 2) is not None

    if timing.shares_creation_time or (is_on_route(clock.start) and not is_on_route(created)):
        return clock.start
    return created


def _date_by_inference(drives: list[list[Timing]], route: Route | None) -> list[str]:
    timings = [timing for drive in drives for timing in drive]
    for drive in drives:
        neighbours.spread_along(drive)
    neighbours.spread_across(timings)
    for drive in drives:
        zones.date_by_own_logs(drive)
        for timing in drive:
            _date_by_first_fix(timing)
        neighbours.spread_along(drive)
    neighbours.spread_across(timings)
    if route:
        starts = [(drive, zones.start_by_length(drive, route)) for drive in drives]
        clockless = _only_drives([d for d, start in starts if start and not d[0].camera_time])
        for drive, start in starts:
            if start and (drive[0].camera_time or drive in clockless):
                _lay_from(drive, start)
    devices = defaultdict(list)
    for timing in timings:
        devices[timing.name.device].append(timing)
    return list(filter(None, (zones.date_by_clock(one, route) for one in devices.values())))


def _date_by_first_fix(timing: Timing) -> None:
    """With no clock at all, a log of about the clip's length is all that there is to go by."""
    fixes = timing.own_fixes
    has_only_a_log = fixes and timing.start is None and not timing.camera_time
    if has_only_a_log and own_logs.Window.of(fixes, timing.length).width <= SLACK:
        timing.start, _ = own_logs.period(fixes, timing.length)


def _only_drives(drives: list[list[Timing]]) -> list[list[Timing]]:
    """Those that can all have begun at one moment: one each way, or one a lens of a dashcam."""
    only = []
    for backwards in (False, True):
        facing = [drive for drive in drives if drive[0].recording.backwards == backwards]
        names = [drive[0].name for drive in facing]
        if len({name.device for name in names}) == 1 and len({n.lens for n in names}) == len(names):
            only += facing
    return only


def _lay_from(drive: list[Timing], start: float) -> None:
    for timing, offset in zip(drive, offsets(drive), strict=True):
        if timing.start is None:
            timing.start = start + offset * timing.time_scale
