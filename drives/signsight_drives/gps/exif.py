"""When and where a photo was taken."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from signsight_drives.gps.logs import posix_time
from signsight_drives.gps.route import Position

_MISSING_OR_BLANK = (LookupError, ValueError, TypeError, AttributeError, ZeroDivisionError)


@dataclass
class Exif:
    position: Position | None = None
    gps_time: float | None = None
    clock: float | None = None
    """The camera's own, where it names its time zone."""
    local_clock: float | None = None


def read_exif(path: Path) -> Exif:
    found = Exif()
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP", "TIFF")) as image:
            tags = image.getexif()
            gps, camera = tags.get_ifd(IFD.GPSInfo), tags.get_ifd(IFD.Exif)
    except Exception:  # whatever is wrong with the picture is reported when it is decoded
        return found
    with suppress(*_MISSING_OR_BLANK):
        north = {"N": 1, "S": -1}[gps[GPS.GPSLatitudeRef][0]] * _sixtieths(gps[GPS.GPSLatitude])
        east = {"E": 1, "W": -1}[gps[GPS.GPSLongitudeRef][0]] * _sixtieths(gps[GPS.GPSLongitude])
        heading = float(gps.get(GPS.GPSTrack, gps.get(GPS.GPSImgDirection, "nan")))
        position = Position(north, east, heading if 0 <= heading <= 360 else None)
        if position.is_real and gps.get(GPS.GPSStatus) != "V":
            found.position = position
    with suppress(*_MISSING_OR_BLANK):
        hours = _sixtieths(gps[GPS.GPSTimeStamp])
        if 0 <= hours <= 24:
            found.gps_time = posix_time(gps[GPS.GPSDateStamp].replace(":", "-")) + hours * 3600
    with suppress(*_MISSING_OR_BLANK):
        taken = camera[Base.DateTimeOriginal].replace(":", "-", 2)
        found.local_clock = posix_time(taken)
        found.clock = posix_time(taken + camera[Base.OffsetTimeOriginal])
    return found


def _sixtieths(parts: tuple[float, float, float]) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))
