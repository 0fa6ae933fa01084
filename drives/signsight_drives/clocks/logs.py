"""Sets a clip's logs against its clock and against each other, before they date it."""

from collections.abc import Sequence

from signsight_drives.clocks.evidence import Overrides, Recording, Timing
from signsight_drives.gps.embedded import EmbeddedTrack
from signsight_drives.gps.outliers import agree
from signsight_drives.gps.route import Fix, Route
from signsight_drives.times import DAY, ROLLOVER, ZONES

_ROLLOVER_SLACK = 31 * DAY  # a log may hold many drives


def rollover(fixes: Sequence[Fix], reference: float | None) -> int:
    """Seconds by which a receiver that missed GPS week rollovers is behind the reference."""
    if not fixes or reference is None:
        return 0
    behind = reference - fixes[len(fixes) // 2].time
    seconds = max(0, round(behind / ROLLOVER)) * ROLLOVER
    return seconds if abs(behind - seconds) <= _ROLLOVER_SLACK else 0


def later(fixes: Sequence[Fix], seconds: float) -> Sequence[Fix]:
    return [Fix(time + seconds, position) for time, position in fixes] if seconds else fixes


def camera_date(recording: Recording, overrides: Overrides) -> float | None:
    """Good to a day or so."""
    clock = overrides.start or recording.name.time or recording.created
    return None if clock is None else clock + (overrides.clock_offset or 0)


def reconciled(recording: Recording, overrides: Overrides) -> Timing:
    """With only those of its own logs that can stand beside the user's."""
    route, track = overrides.route, recording.track
    reference = camera_date(recording, overrides)
    if reference is None and route:
        reference = route.fixes[0].time
    sidecar = later(recording.sidecar, rollover(recording.sidecar, reference))
    if shift := rollover(track.fixes, reference):
        sample_times = {time + shift: second for time, second in track.sample_times.items()}
        track = EmbeddedTrack(later(track.fixes, shift), sample_times)
    if route and sidecar and not _can_keep_sidecar(sidecar, route, recording.created):
        sidecar = ()
    timing = Timing(recording, track, sidecar, overrides.time_scale or recording.time_scale or 1)
    others = [other for other in (route, Route(sidecar)) if other and other.fixes]
    if track.fixes and any(_contradicts(track.fixes, other) for other in others):
        if overrides.sets_clock:
            timing.track = EmbeddedTrack()
        else:
            timing.is_refused = True
            timing.doubt = (
                "its own GPS track and the log put it in different places. Leave the log out "
                "to use the track, or give --start or --clock-offset to use the log"
            )
    return timing


def _can_keep_sidecar(sidecar: Sequence[Fix], route: Route, created: float | None) -> bool:
    """The log that the user names outranks one that merely lies there."""
    if agree(sidecar, route) is None:
        return created is None or route.at(created) is None
    return not _contradicts(sidecar, route)


def _contradicts(fixes: Sequence[Fix], route: Route) -> bool:
    """Some dashcams write local time in their tracks. That is the same road, in another zone."""
    return agree(fixes, route) is False and not any(agree(fixes, route, -zone) for zone in ZONES)
