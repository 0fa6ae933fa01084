"""Adds a survey to an inventory, and takes a file out again."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from signsight_core.text import printable
from signsight_drives.gps.route import Position
from signsight_drives.inventory.geopackage import Database, insert, nearby, utc_text
from signsight_drives.inventory.history import correct_limits, refresh
from signsight_drives.inventory.matching import MOST_METRES, candidates, is_taken
from signsight_drives.inventory.shapes import line_blob, passes, points_of
from signsight_drives.inventory.surveys import Sighting, Survey


def add_survey(database: Database, survey: Survey) -> set[int] | None:
    """Returns the signs along its way, or None if as much of that footage is already there."""
    known = database.execute(
        "SELECT fid, is_whole, frames FROM files WHERE fingerprint = ?", (survey.fingerprint,)
    ).fetchone()
    seen_before: set[int] = set()
    touched: set[int] = set()
    if known:
        if known["is_whole"] or (not survey.is_whole and survey.frames <= known["frames"]):
            return None
        # Its signs stay until the new sightings have found them, and so keep their corrections.
        seen_before, touched = _remove_rows(database, known["fid"])
    file = _add_file(database, survey)
    _add_lines(database, survey, file)
    touched |= _add_sightings(database, survey.sightings, file)
    touched.update(_signs_along(database, (r.points for r in survey.roads if r.camera_working)))
    _delete_unseen(database, seen_before)
    for sign in touched | seen_before:
        refresh(database, sign)
    for stretch in survey.limits:
        query = "SELECT DISTINCT sign FROM sightings JOIN corrections USING (sign) WHERE event = ?"
        for (sign,) in database.execute(query, (stretch.event,)).fetchall():
            correct_limits(database, sign)
    return touched


def remove_file(database: Database, file: int) -> None:
    seen, passed = _remove_rows(database, file)
    _delete_unseen(database, seen)
    for sign in seen | passed:
        refresh(database, sign)


def _add_file(database: Database, survey: Survey) -> int:
    search = survey.selection.min_score, json.dumps(sorted(survey.selection.signs))
    database.execute("INSERT OR IGNORE INTO searches (min_score, labels) VALUES (?, ?)", search)
    query = "SELECT fid FROM searches WHERE min_score = ? AND labels = ?"
    row = {
        "fingerprint": survey.fingerprint,
        "name": printable(survey.name),
        "uri": uri_of(survey.path),
        "camera": printable(survey.camera),
        "unit": survey.unit,
        "search": database.execute(query, search).fetchone()["fid"],
        "frames": survey.frames,
        "is_whole": survey.is_whole,
    }
    return insert(database, "files", row)


def uri_of(path: Path | None) -> str | None:
    """Unlike the path itself, it is text even if the name is not Unicode."""
    return path.absolute().as_uri() if path else None


def _add_lines(database: Database, survey: Survey, file: int) -> None:
    for road in survey.roads:
        row = {"geom": line_blob(road.points), "file": file, "utc": utc_text(road.time)}
        row |= {"backwards": road.backwards, "camera_working": road.camera_working}
        insert(database, "roads", row)
    for stretch in survey.limits:
        row = {"geom": line_blob(stretch.points), "file": file, "utc": utc_text(stretch.time)}
        row |= {"speed_limit": stretch.limit, "unit": survey.unit}
        insert(database, "limits", row | {"origin": stretch.origin, "event": stretch.event})


def _add_sightings(database: Database, sightings: Sequence[Sighting], file: int) -> set[int]:
    """Returns their signs."""
    # A sign at a join is already there if the clip before was added on its own.
    query = "SELECT 1 FROM sightings WHERE event = ?"
    left = {s.event: s for s in sightings if not database.execute(query, (s.event,)).fetchone()}
    signs = set()

    def attach(event: str, sign: int) -> None:
        insert(database, "sightings", left.pop(event).to_row() | {"sign": sign, "file": file})
        signs.add(sign)

    # The best fits first, so that no sighting takes its neighbour's sign.
    pairs = [
        (misfit, sign, event)
        for event, sighting in left.items()
        for misfit, sign in candidates(database, sighting)
    ]
    for _, sign, event in sorted(pairs):
        if event in left and not is_taken(database, sign, file, left[event]):
            attach(event, sign)
    # The rest are new, though one may be seen twice in this file.
    for event, sighting in list(left.items()):
        fits = (sign for _, sign in sorted(candidates(database, sighting)))
        free = next((sign for sign in fits if not is_taken(database, sign, file, sighting)), None)
        attach(event, sign := free or insert(database, "signs", {"label": sighting.label}))
        refresh(database, sign)
    return signs


def _signs_along(database: Database, lines: Iterable[Sequence[Position]]) -> Iterator[int]:
    """Those that a drive along the lines may have missed."""
    for line in lines:
        for sign, *place in nearby(
            database, "signs", "fid, latitude, longitude", line, MOST_METRES
        ):
            if None not in place and passes(
                line, Position(*place), metres=MOST_METRES, degrees=180
            ):
                yield sign


def _remove_rows(database: Database, file: int) -> tuple[set[int], set[int]]:
    """Returns the signs that it saw, and those that it passed."""
    roads = database.execute("SELECT geom FROM roads WHERE file = ?", (file,)).fetchall()
    passed = set(_signs_along(database, (points_of(blob) for (blob,) in roads)))
    sightings = database.execute("SELECT sign FROM sightings WHERE file = ?", (file,))
    seen = {sign for (sign,) in sightings}
    for table in ("sightings", "roads", "limits"):
        database.execute(f"DELETE FROM {table} WHERE file = ?", (file,))
    database.execute("DELETE FROM files WHERE fid = ?", (file,))
    return seen, passed


def _delete_unseen(database: Database, signs: Iterable[int]) -> None:
    for sign in signs:
        if not database.execute("SELECT 1 FROM sightings WHERE sign = ?", (sign,)).fetchone():
            database.execute("DELETE FROM signs WHERE fid = ?", (sign,))
            database.execute("DELETE FROM corrections WHERE sign = ?", (sign,))
