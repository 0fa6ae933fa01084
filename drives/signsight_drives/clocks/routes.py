"""Gives each dated clip its route, and says why footage is left without positions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from signsight_drives.clocks.evidence import Timing
from signsight_drives.clocks.joins import group_into_drives
from signsight_drives.clocks.zones import suggest_offset
from signsight_drives.gps.outliers import agree, filled, plausible
from signsight_drives.gps.route import LONGEST_GAP, Fix, Route

_UNDATED = "it does not say when it began in UTC. Give --start or --clock-offset"


def lay_routes(timings: Iterable[Timing], given: Route | None) -> None:
    """A drive's clips share one route, so that a sign between two clips' logs has a position."""
    dated = sorted((t for t in timings if t.start is not None), key=lambda t: t.start or 0)
    drives = [(drive, _own_fixes(drive)) for drive in group_into_drives(dated)]
    logged = defaultdict(list)
    for drive, fixes in drives:
        if fixes:
            logged[drive[0].name.device].append((drive[0].name.lens, Route(fixes)))
    for drive, fixes in drives:
        name = drive[0].name
        # Many dashcams keep GPS only with the front lens.
        twins = (_during(drive, route) for lens, route in logged[name.device] if lens != name.lens)
        own = fixes or plausible(twins)
        route = Route(own) if own else given
        if own and given and agree(own, given):
            route = Route(filled(_during(drive, given), own))
        elif own and given and agree(own, given) is None:
            route = Route(plausible([_during(drive, given), own]))
        for timing in drive:
            timing.route = route


def _own_fixes(drive: Sequence[Timing]) -> list[Fix]:
    tracks = []
    for timing in drive:
        track, sidecar = timing.track.fixes, timing.sidecar
        is_same_road = track and sidecar and agree(track, Route(sidecar))
        tracks.append(filled(sidecar, track) if is_same_road else timing.own_fixes)
    return plausible(tracks)


def _during(drive: Sequence[Timing], route: Route) -> list[Fix]:
    start, end = drive[0].start or 0, (drive[-1].start or 0) + drive[-1].length
    return route.between(start - LONGEST_GAP, end + LONGEST_GAP)


def why_unplaced(timing: Timing, given: Route | None) -> str | None:
    """Why a clip has no positions at all, though there is a log. None if it has some."""
    if not (given or timing.route or timing.own_fixes):
        return None
    if timing.start is None:
        return timing.doubt or _UNDATED
    if timing.route is None:
        return "its GPS fixes contradict those of the clips beside it. Give a log with --gps"
    start, route = timing.start, timing.route
    if route.at(start) or route.between(start, start + timing.length):
        return None
    route = given or route
    if route.fixes[0].time < start < route.fixes[-1].time:
        cause = "it falls in a gap of the GPS log"
    else:
        cause = f"the GPS log begins {route.fixes[0].time - start:+.0f} s from it"
    return f"{cause}. If the camera's clock is not UTC, give {suggest_offset([timing], route)}"
