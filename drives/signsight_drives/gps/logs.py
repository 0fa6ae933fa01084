"""GPS log files, told by their content."""

import logging
import os
from pathlib import Path

from signsight_drives.gps import gpx, nmea
from signsight_drives.gps.outliers import plausible
from signsight_drives.gps.parsed import GpsError as GpsError
from signsight_drives.gps.parsed import ParsedLog
from signsight_drives.gps.route import Fix

_MOST_BYTES = 256 << 20
_HEAD_BYTES = 64 << 10

log = logging.getLogger(__name__)


def read_log(path: str | os.PathLike[str]) -> list[Fix]:
    """A GPX or NMEA file's believable fixes, in order of time. Damage is logged as a warning."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES >> 20} MiB")
        parsed = _parse(_ascii(content))
    except OSError as error:
        raise GpsError(f"{path}: cannot be read: {error.strerror}") from error
    except ValueError as error:
        raise GpsError(f"{path}: not a readable GPS log: {error}") from error
    return believable_fixes(parsed, str(path))


def believable_fixes(parsed: ParsedLog, name: str) -> list[Fix]:
    """Drops the outliers, and warns of all that was left out."""
    fixes = plausible(parsed.tracks)
    times = {fix.time for track in parsed.tracks for fix in track if fix.position.is_real}
    damage = list(parsed.damage)
    if dropped := len(times) - len(fixes):
        damage.append(f"fixes that overlap others or need an impossible speed: {dropped}")
    if damage:
        log.warning("%s: %s. GPS fixes kept: %d", name, "; ".join(damage), len(fixes))
    return fixes


def is_log(path: Path) -> bool:
    """Whether the file begins as a GPX or NMEA log does."""
    try:
        with path.open("rb") as file:
            head = _ascii(file.read(_HEAD_BYTES))
    except OSError:
        return False
    return bool(gpx.SIGNATURE.search(head) or nmea.SIGNATURE.search(head))


def _ascii(content: bytes) -> str:
    """All that matters in a log is ASCII, which this finds in UTF-16 and amid binary noise too."""
    return content.replace(b"\0", b"").decode("ascii", errors="ignore")


def _parse(text: str) -> ParsedLog:
    if gpx.SIGNATURE.search(text):
        return gpx.parse_gpx(text)
    if nmea.SIGNATURE.search(text):
        return nmea.parse_nmea(text)
    if text.strip():
        raise ValueError("it is neither GPX nor NMEA. GPSBabel converts other formats")
    return ParsedLog()  # as from a dashcam that had no fix
