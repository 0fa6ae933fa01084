"""When and where a photo was taken."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from signsight_drives.gps.route import Position, as_heading
from signsight_drives.times import posix_time

_MISSING_OR_BLANK = (LookupError, ValueError, TypeError, AttributeError, ZeroDivisionError)
_XMP_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_XMP_DEGREES = re.compile(r"([\d.,]+)([NSEW])")  # 10,30.5N or 10,30,30N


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
            xmp = image.info.get("xmp")
    except Exception:  # whatever is wrong with the picture is reported when it is decoded
        return found
    with suppress(*_MISSING_OR_BLANK):
        north = {"N": 1, "S": -1}[gps[GPS.GPSLatitudeRef][0]] * _sixtieths(gps[GPS.GPSLatitude])
        east = {"E": 1, "W": -1}[gps[GPS.GPSLongitudeRef][0]] * _sixtieths(gps[GPS.GPSLongitude])
        heading = float(gps.get(GPS.GPSTrack, gps.get(GPS.GPSImgDirection, "nan")))
        position = Position(north, east, as_heading(heading))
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
    if xmp:
        with suppress(ElementTree.ParseError, *_MISSING_OR_BLANK):
            _fill_from_xmp(found, xmp)
    return found


def _fill_from_xmp(found: Exif, xmp: bytes) -> None:
    """Adobe's programs may keep EXIF's fields only in XMP, as attributes or as elements."""
    fields = {
        name.removeprefix(_XMP_EXIF): value.strip()
        for element in ElementTree.fromstring(xmp.strip(b"\0 \r\n")).iter()
        for name, value in (*element.items(), (element.tag, element.text or ""))
        if name.startswith(_XMP_EXIF)
    }
    with suppress(*_MISSING_OR_BLANK):
        found.gps_time = found.gps_time or posix_time(fields["GPSTimeStamp"])
    position = Position(_xmp_degrees(fields["GPSLatitude"]), _xmp_degrees(fields["GPSLongitude"]))
    if not found.position and position.is_real and fields.get("GPSStatus") != "V":
        with suppress(*_MISSING_OR_BLANK):
            heading = float(Fraction(fields.get("GPSTrack") or fields["GPSImgDirection"]))
            position = position._replace(heading=as_heading(heading))
        found.position = position


def _xmp_degrees(text: str) -> float:
    if match := _XMP_DEGREES.fullmatch(text):
        return _sixtieths(match[1].split(",")) * (-1 if match[2] in "SW" else 1)
    return float(text)


def _sixtieths(parts: Iterable[float | str]) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))
