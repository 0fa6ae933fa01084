"""The GPS track inside a video, as exiftool reads it."""

import json
import os
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from signsight_drives.gps.logs import believable_fixes
from signsight_drives.gps.parsed import GpsError, ParsedLog
from signsight_drives.gps.route import Fix, Position, as_heading
from signsight_drives.times import posix_time

_TAGS = (
    *("GPSDateTime", "GPSLatitude", "GPSLongitude", "GPSTrack", "SampleTime"),
    *("GPSMeasureMode", "GPSStatus", "Warning"),
)
_TRANSPORT_STREAMS = (".ts", ".mts", ".m2ts")
_LEAST_LOCK = 2  # dimensions
_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class EmbeddedTrack:
    fixes: Sequence[Fix] = ()
    sample_times: Mapping[float, float] = field(default_factory=dict)
    """For a fix's time, the second of the video that holds it. Many dashcams do not say."""


def read_embedded(video: Path, exiftool: str) -> EmbeddedTrack:
    # Level 3 finds GPS on a stream that the programme table omits, but is slow on other formats.
    level = "-ee3" if video.suffix.lower() in _TRANSPORT_STREAMS else "-ee"
    options = ["-config", "", level, "-n", "-j", "-a", "-G3:4", "-api", "LargeFileSupport=1"]
    command = [exiftool, *options, *(f"-{tag}" for tag in _TAGS), str(video.absolute())]
    try:
        # exiftool shifts some cameras' times by this machine's zone.
        environment = os.environ | {"TZ": "UTC"}
        done = subprocess.run(
            command, capture_output=True, timeout=_TIMEOUT_SECONDS, env=environment
        )
        (tags,) = json.loads(done.stdout.decode(errors="replace") or "[{}]")
    except (OSError, subprocess.TimeoutExpired, ValueError) as error:
        raise GpsError(f"{video}: exiftool could not read its GPS track") from error
    if any(key.endswith("Warning") and "crypt" in str(text) for key, text in tags.items()):
        damage = ["its GPS track is encrypted: give a log with --gps"]
        return EmbeddedTrack(believable_fixes(ParsedLog(damage=damage), str(video)))
    return _track(tags, str(video))


def _track(tags: dict[str, Any], name: str) -> EmbeddedTrack:
    samples: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in tags.items():
        # A GoPro's sample holds a second of places. Its time is that of the first.
        samples[key.partition(":")[0]].setdefault(key.rpartition(":")[2], value)
    fixes, sample_times, unlocked = [], dict[float, float](), 0
    for sample in samples.values():
        with suppress(KeyError, ValueError):  # a sample without a place or a time
            place = float(sample["GPSLatitude"]), float(sample["GPSLongitude"])
            mode = float(sample.get("GPSMeasureMode", _LEAST_LOCK))
            if mode < _LEAST_LOCK or sample.get("GPSStatus") == "V":
                unlocked += 1
                continue
            time = posix_time(str(sample["GPSDateTime"]).replace(":", "-", 2))
            fixes.append(Fix(time, Position(*place, as_heading(sample.get("GPSTrack")))))
            sample_times.setdefault(time, float(sample["SampleTime"]))
    damage = ["its GPS receiver never had a lock"] if unlocked and not fixes else []
    return EmbeddedTrack(believable_fixes(ParsedLog([fixes], damage), name), sample_times)
