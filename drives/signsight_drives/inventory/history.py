"""Works a sign out from all its sightings and corrections, in whatever order they were added."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from signsight_core.labels import limit_on
from signsight_core.osm import osm_tags
from signsight_drives.gps.route import Position
from signsight_drives.inventory.geopackage import Database, utc_text
from signsight_drives.inventory.misses import VISIT_SECONDS, count_misses
from signsight_drives.inventory.shapes import mean_angle, point_blob
from signsight_drives.inventory.surveys import SIGHTING_COLUMNS, Sighting

STATUSES = ("new", "seen_again", "changed", "missing")
REVIEWS = ("unreviewed", "confirmed", "relabelled", "rejected")

_MISSING_AFTER = 2  # drives
_RECENT_VISITS = 5
_DOUBT = 0.25  # of a visit, so that one drive is never as certain as two that agree


@dataclass(frozen=True)
class Stored:
    fid: int
    file: int
    unit: str | None
    crop_bytes: int
    sighting: Sighting


@dataclass(frozen=True)
class History:
    stored: Sequence[Stored]
    """Oldest first. Undated ones come before the rest."""
    corrections: dict[str, str | None]
    """What each label that was read really is. None rejects the whole sign."""

    @classmethod
    def of(cls, database: Database, sign: int) -> "History":
        rows = database.execute(
            f"SELECT sightings.fid, file, unit, length(crop), {SIGHTING_COLUMNS} FROM sightings "
            "JOIN files ON files.fid = file WHERE sign = ? ORDER BY utc, sightings.fid",
            (sign,),
        )
        stored = [
            Stored(row[0], row[1], row[2], row[3] or 0, Sighting.from_row(row)) for row in rows
        ]
        query = "SELECT read_as, label FROM corrections WHERE sign = ?"
        return cls(stored, dict(database.execute(query, (sign,)).fetchall()))

    def label(self, sighting: Sighting) -> str:
        return self.corrections.get(sighting.label) or sighting.label

    def visits(self) -> list[Sighting]:
        """The surest sighting of each drive."""
        visits: list[list[Stored]] = []
        for stored in self.stored:
            if visits and _are_one_visit(visits[-1][-1], stored):
                visits[-1].append(stored)
            else:
                visits.append([stored])
        return [max((s.sighting for s in visit), key=lambda s: s.score) for visit in visits]

    @property
    def is_rejected(self) -> bool:
        return None in self.corrections.values()


def refresh(database: Database, sign: int) -> None:
    """Rewrites the sign's row."""
    history = History.of(database, sign)
    if not history.stored:
        return
    sightings, visits = [stored.sighting for stored in history.stored], history.visits()
    labels = [history.label(visit) for visit in visits]
    label, previous = labels[-1], _previous(labels)
    misses = count_misses(database, sightings)
    alike = [stored for stored in history.stored if history.label(stored.sighting) == label]
    best = max(alike, key=lambda stored: stored.sighting.score * stored.crop_bytes)
    units = [stored.unit for stored in history.stored if stored.unit]
    times = [sighting.time for sighting in sightings if sighting.time is not None]
    recent = [*labels, *[None] * min(misses, _MISSING_AFTER)][-_RECENT_VISITS:]
    score = max(stored.sighting.score for stored in alike)
    row = _place(sightings) | {
        "label": label,
        "status": _status(len(visits), misses, previous),
        "previous_label": previous,
        "review": _review(history, visits[-1]),
        "certainty": round(score * recent.count(label) / (len(recent) + _DOUBT), 3),
        "first_seen": utc_text(min(times, default=None)),
        "last_seen": utc_text(max(times, default=None)),
        "times_seen": len(visits),
        "times_missed": misses,
        "osm_tags": json.dumps(osm_tags(label, units[-1] if units else None)),
    }
    columns = ", ".join(f"{column} = :{column}" for column in row)
    database.execute(
        f"UPDATE signs SET {columns}, crop = (SELECT crop FROM sightings WHERE fid = :best) "
        "WHERE fid = :sign",
        row | {"best": best.fid, "sign": sign},
    )


def correct_limits(database: Database, sign: int) -> None:
    """Gives the stretches that a sign has set its corrected number, or none if it is rejected."""
    history = History.of(database, sign)
    for stored in history.stored:
        limit = None if history.is_rejected else limit_on(history.label(stored.sighting))
        query = "UPDATE limits SET speed_limit = ? WHERE event = ?"
        database.execute(query, (limit, stored.sighting.event))


def _are_one_visit(earlier: Stored, later: Stored) -> bool:
    start, end = earlier.sighting.time, later.sighting.time
    if start is None or end is None:
        return earlier.file == later.file
    return end - start <= VISIT_SECONDS


def _previous(labels: Sequence[str]) -> str | None:
    """What it mostly was before it got its present label. A lone misreading is soon outvoted."""
    run = len(list(takewhile(labels[-1].__eq__, reversed(labels))))
    earlier = Counter(labels[:-run]).most_common(1)
    return next((label for label, _ in earlier if label != labels[-1]), None)


def _status(visits: int, misses: int, previous: str | None) -> str:
    if misses >= _MISSING_AFTER:
        return "missing"
    if previous:
        return "changed"
    return "seen_again" if visits > 1 else "new"


def _review(history: History, latest: Sighting) -> str:
    label = history.label(latest)
    if history.is_rejected:
        return "rejected"
    reads = [read for read, corrected in history.corrections.items() if corrected == label]
    if not reads:
        return "unreviewed"
    return "confirmed" if reads == [label] else "relabelled"


def _place(sightings: Sequence[Sighting]) -> dict[str, object]:
    """The mean of the sign's own positions, by their precision, or failing those the vehicle's."""
    placed = [sighting for sighting in sightings if sighting.error_m]
    mean: Position = (placed or sightings)[0].place
    total = 0.0
    for sighting in placed or sightings:
        weight = (sighting.error_m or 1) ** -2
        total += weight
        mean = mean.towards(sighting.place, weight / total)
    direction = mean_angle(s.place.heading for s in sightings if s.place.heading is not None)
    sides = Counter(sighting.side for sighting in sightings if sighting.side)
    return {
        "geom": point_blob(mean),
        "latitude": round(mean.latitude, 7),
        "longitude": round(mean.longitude, 7),
        "position": "sign" if placed else "vehicle",
        # One camera makes the same mistake on every drive, so more drives may be no better.
        "error_m": min((round(s.error_m, 1) for s in placed if s.error_m), default=None),
        "direction": None if direction is None else round(direction) % 360,
        "side": max(sides, key=sides.__getitem__, default=None),
    }
