"""NMEA 0183: places from RMC, GGA and GLL sentences, and dates from RMC and ZDA."""

import re
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

from signsight_drives.gps.parsed import ParsedLog
from signsight_drives.gps.route import Fix, Position, as_heading
from signsight_drives.times import DAY

SIGNATURE = re.compile(r"\$[A-Z]{5},")

# Loggers add text around sentences. A talker that starts with P is a maker's own, as in $PGRMC.
_SENTENCE = re.compile(r"\$[A-OQ-Z][A-Z](?:RMC|GGA|GLL|ZDA),[\w.,+-]*(\*[0-9A-Fa-f]{2})?")
_UNMEASURED_MODES = frozenset("NEMS")  # no fix, estimated, manual, simulated
_MEASURED_QUALITIES = range(1, 6)


class _Report(NamedTuple):
    clock: time
    day: date | None
    position: Position | None
    is_void: bool = False
    """The receiver says that it has no lock."""


def parse_nmea(text: str) -> ParsedLog:
    """Raises ValueError if it has places but no date."""
    import pynmea2  # type: ignore[import-untyped]

    matches = list(_SENTENCE.finditer(text))
    # Among sentences with checksums, one without was cut short.
    needs_checksum = sum(bool(match[1]) for match in matches) > len(matches) / 2
    reports, garbled = [], 0
    for match in matches:
        try:
            if report := _report(pynmea2.parse(match[0], check=needs_checksum)):
                reports.append(report)
        except (ValueError, TypeError, OverflowError):
            garbled += 1
    damage = [f"{garbled} of {len(matches)} sentences are garbled or fail their checksum"]
    return ParsedLog([_fixes(reports)], damage if garbled else [])


def _report(sentence: Any) -> _Report | None:
    kind, clock = sentence.sentence_type, sentence.timestamp
    if clock is None:  # as before the first satellite is heard
        return None
    if not isinstance(clock, time):  # pynmea2 gives a field that it cannot convert as text
        raise ValueError(clock)
    if kind == "ZDA":
        return _Report(clock, sentence.datestamp, None) if sentence.year else None
    if kind == "GGA":
        has_lock = sentence.gps_qual in _MEASURED_QUALITIES
    else:
        mode = sentence.mode_indicator if kind == "RMC" else sentence.faa_mode
        has_lock = sentence.status == "A" and mode not in _UNMEASURED_MODES
    if not has_lock:
        return _Report(clock, None, None, is_void=True)
    day, course = (sentence.datestamp, sentence.true_course) if kind == "RMC" else (None, None)
    has_place = sentence.lat and sentence.lon and sentence.lat_dir in ("N", "S")
    if not (has_place and sentence.lon_dir in ("E", "W")) or isinstance(day, str):
        raise ValueError(sentence)
    return _Report(clock, day, Position(sentence.latitude, sentence.longitude, as_heading(course)))


def _fixes(reports: list[_Report]) -> list[Fix]:
    dated = (_posix(report.day, report.clock) for report in reports if report.day)
    if (now := next(dated, None)) is None:
        if any(report.position for report in reports):
            raise ValueError("it has no date: set the receiver to send RMC or ZDA sentences")
        return []
    fixes: dict[tuple[float, Position], Fix] = {}
    void = set()
    for report in reports:
        moment = _posix(report.day or date(1970, 1, 1), report.clock)
        if report.day:
            now = moment
        else:  # on whichever day is nearest, so that midnight may pass
            moment += round((now - moment) / DAY) * DAY
        moment = round(moment, 3)
        if report.is_void:
            void.add(moment)
        elif position := report.position:
            key = moment, position._replace(heading=None)
            if key not in fixes or position.heading is not None:
                fixes[key] = Fix(moment, position)
    return [fix for fix in fixes.values() if fix.time not in void]


def _posix(day: date, clock: time) -> float:
    return datetime.combine(day, clock, UTC).timestamp()
