"""Times and places for photos, and for pictures that are consecutive frames."""

from collections.abc import Sequence

from signsight_drives.clips import Clip
from signsight_drives.clocks.evidence import Overrides
from signsight_drives.gps.exif import Exif
from signsight_drives.gps.outliers import plausible
from signsight_drives.gps.route import Fix, Route

_WHOLE_SECOND = 1.0  # what EXIF's times are rounded to


def picture_time(exif: Exif, overrides: Overrides) -> float | None:
    """A time in an unknown zone is used only once the user has said how it differs from UTC."""
    if exif.gps_time:
        return exif.gps_time
    offset = overrides.clock_offset
    clock = exif.clock or (None if offset is None else exif.local_clock)
    return None if clock is None else clock + (offset or 0)


def place_photo(clip: Clip, exif: Exif, overrides: Overrides) -> str | None:
    """Returns why it has no position, if the user gave a log."""
    clip.start, clip.route = picture_time(exif, overrides), overrides.route
    if exif.position and not clip.position(0):
        clip.route = Route([Fix(clip.start or 0, exif.position)])
    if not overrides.route or clip.position(0):
        return None
    if clip.start is not None:
        return "the GPS log does not cover its time. If its clock is wrong, give --clock-offset"
    return "its time has no zone. Give --clock-offset" if exif.local_clock else "it has no time"


def place_frames(clip: Clip, exifs: Sequence[Exif], step: float, overrides: Overrides) -> bool:
    """Refines a dated clip by its pictures' own times and places. True if it took their places."""
    times = [picture_time(exif, overrides) for exif in exifs]
    points: list[tuple[float, float]] = []
    for number, time in enumerate(times):
        if time is not None and (not points or time > points[-1][1]):
            points.append((number * step, time))
    # Pictures that are taken every few metres keep no steady rate.
    is_uneven = any(abs(time - (clip.utc(at) or 0)) > _WHOLE_SECOND for at, time in points)
    if len(points) > 1 and is_uneven and overrides.start is None:
        clip.start, clip.sync_points = points[0][1] - points[0][0], points
    if clip.route and any(clip.position(number * step) for number in range(len(exifs))):
        return False
    fixes = [
        Fix(clip.route_time(number * step), exif.position)
        for number, exif in enumerate(exifs)
        if exif.position
    ]
    if fixes:  # without their times, no speed can be called impossible
        clip.route = Route(plausible([fixes]) if len(points) > 1 else fixes)
    return bool(fixes)
