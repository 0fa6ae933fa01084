"""GPS logs: GPX and NMEA files, and the track inside a dashcam's video."""

import json
import re
import shutil
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from signsight_core.errors import SignSightError
from signsight_drives.gps.route import Fix, Position

_SUFFIXES = (".gpx", ".nmea", ".nma", ".gps")
_RMC = re.compile(r"\$[A-Z]{2}RMC,[^*$\s]*(\*[0-9A-Fa-f]{2})?")  # loggers add text around it
_EXIFTOOL_TAGS = ("GPSDateTime", "GPSLatitude", "GPSLongitude", "GPSTrack", "SampleTime")
_EXIFTOOL_SECONDS = 300


class GpsError(SignSightError):
    """A GPS log cannot be read."""


def posix_time(text: str) -> float:
    """From ISO 8601. A time without a zone is UTC."""
    time = datetime.fromisoformat(text.strip())
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def log_beside(video: Path) -> Path | None:
    names = (
        video.with_name(stem + ending)
        for stem in (video.stem, video.name)
        for suffix in _SUFFIXES
        for ending in (suffix, suffix.upper())
    )
    return next(filter(Path.is_file, names), None)


def read_log(path: Path) -> list[Fix]:
    """A `.gpx` file's track points, or any other file's NMEA fixes."""
    try:
        if path.is_file() and not path.stat().st_size:  # as from a dashcam that had no fix
            return []
        return list(_gpx(path) if path.suffix.lower() == ".gpx" else _nmea(path))
    except OSError as error:
        raise GpsError(f"{path}: cannot be read: {error.strerror}") from error
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise GpsError(f"{path}: not a readable GPS log: {error}") from error


def _gpx(path: Path) -> Iterator[Fix]:
    has_points = has_times = False
    for _, point in ElementTree.iterparse(path):
        if point.tag.rpartition("}")[2] == "trkpt":
            has_points = True
            if time := point.findtext("{*}time"):
                has_times = True
                if point.findtext("{*}fix") != "none":
                    place = float(point.get("lat", "")), float(point.get("lon", ""))
                    yield Fix(posix_time(time), Position(*place))
            point.clear()
    if has_points and not has_times:
        raise ValueError("its track points have no times")


def _nmea(path: Path) -> Iterator[Fix]:
    import pynmea2  # type: ignore[import-untyped]

    has_sentences = False
    with path.open(encoding="ascii", errors="ignore") as lines:
        for match in filter(None, map(_RMC.search, lines)):
            has_sentences = True
            with suppress(ValueError, TypeError):  # a serial line garbles a sentence now and then
                fix = pynmea2.parse(match[0])
                if fix.status == "A" and fix.lat_dir and fix.lon_dir:
                    position = Position(fix.latitude, fix.longitude, _heading(fix.true_course))
                    yield Fix(fix.datetime.timestamp(), position)
    if not has_sentences:
        raise ValueError("it is not named .gpx, and has no NMEA RMC sentences")


def read_embedded(video: Path) -> tuple[list[Fix], float | None]:
    """The video's own track, and its first frame's time by it. Empty without exiftool."""
    if not (exiftool := shutil.which("exiftool")):
        return [], None
    options = ["-config", "", "-ee", "-n", "-j", "-G3", "-api", "LargeFileSupport=1"]
    command = [exiftool, *options, *(f"-{tag}" for tag in _EXIFTOOL_TAGS), str(video.absolute())]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_EXIFTOOL_SECONDS)
        (tags,) = json.loads(done.stdout.decode(errors="replace") or "[{}]")
    except (subprocess.TimeoutExpired, ValueError) as error:
        raise GpsError(f"{video}: exiftool could not read its GPS track") from error
    samples: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in tags.items():
        sample, _, tag = key.rpartition(":")
        samples[sample][tag] = value
    fixes, starts = [], []
    for found in samples.values():
        with suppress(KeyError, ValueError):  # a sample from before the receiver had a fix
            time = posix_time(str(found["GPSDateTime"]).replace(":", "-", 2))
            place = float(found["GPSLatitude"]), float(found["GPSLongitude"])
            fixes.append(Fix(time, Position(*place, _heading(found.get("GPSTrack")))))
            starts.append(time - float(found["SampleTime"]))
    return fixes, statistics.median(starts) if starts else None


def _heading(course: object) -> float | None:
    return course if isinstance(course, int | float) and 0 <= course <= 360 else None
