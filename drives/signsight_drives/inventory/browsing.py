"""What the review page asks of an inventory. No answer grows with the number of signs."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from signsight_core.text import counted
from signsight_drives.gps.route import Position
from signsight_drives.inventory.geopackage import Database
from signsight_drives.inventory.history import STATUSES
from signsight_drives.inventory.shapes import Bounds, points_of

_FACTS = (
    "fid, label, status, previous_label, review, certainty, latitude, longitude, position, "
    "error_m, direction, side, first_seen, last_seen, times_seen, times_missed, osm_tags, crop"
)
_INDEXED = "signs INDEXED BY signs_for_review"
_CHOSEN = (
    "certainty NOT NULL AND (:label = '' OR label = :label) AND (:status = '' OR status = :status) "
    "AND (:review = '' OR review = :review)"
)
_IN_VIEW = "longitude BETWEEN :west AND :east AND latitude BETWEEN :south AND :north"
_MOST_POINTS = 400
_GRID_CELLS = 24
_MOST_ROADS = 3000


@dataclass(frozen=True)
class Filter:
    """An empty field chooses all."""

    label: str = ""
    status: str = ""
    review: str = ""


def counts(database: Database) -> list[sqlite3.Row]:
    """Of each label, status and review together."""
    return database.execute(
        f"SELECT label, status, review, count(*) AS count FROM {_INDEXED} "
        "WHERE certainty NOT NULL GROUP BY 1, 2, 3"
    ).fetchall()


def summary(database: Database, only: Iterable[int] | None = None) -> str:
    """Of every sign, or `only` these. Such as `12 signs: 2 new, 9 seen again, 1 changed`."""
    query = "SELECT label, status, review, 1 FROM signs WHERE fid = ? AND certainty NOT NULL"
    chosen = (row for fid in only or () for row in database.execute(query, (fid,)))
    tally = Counter[str]()
    for _, status, review, count in counts(database) if only is None else chosen:
        tally["rejected" if review == "rejected" else status] += count
    states = [state for state in (*STATUSES, "rejected") if tally[state]]
    listed = ", ".join(f"{tally[state]} {state.replace('_', ' ')}" for state in states)
    return counted(tally.total(), "sign") + (f": {listed}" if listed else "")


def extent(database: Database) -> Bounds | None:
    edges = database.execute(
        f"SELECT min(longitude), max(longitude), min(latitude), max(latitude) FROM {_INDEXED}"
    ).fetchone()
    return None if edges[0] is None else Bounds(*edges)


def least_certain(
    database: Database, chosen: Filter, after: tuple[float, int], count: int
) -> list[sqlite3.Row]:
    """`after` is the certainty and `fid` of the last sign of the page before."""
    return database.execute(
        f"SELECT {_FACTS} FROM {_INDEXED} WHERE {_CHOSEN} AND (certainty, fid) > (:after, :fid) "
        "ORDER BY certainty, fid LIMIT :count",
        asdict(chosen) | {"after": after[0], "fid": after[1], "count": count},
    ).fetchall()


def sign(database: Database, fid: int) -> sqlite3.Row | None:
    row: sqlite3.Row | None = database.execute(
        f"SELECT {_FACTS} FROM signs WHERE fid = ? AND certainty NOT NULL", (fid,)
    ).fetchone()
    return row


def sightings(database: Database, fid: int, count: int) -> list[sqlite3.Row]:
    """A sign's latest, each with `newest`: the last of all its sightings to have been added."""
    return database.execute(
        "SELECT sightings.fid, file, name, camera, label, score, utc, last_time, crop, "
        "(SELECT max(fid) FROM sightings WHERE sign = :sign) AS newest "
        "FROM sightings JOIN files ON files.fid = file WHERE sign = :sign "
        "ORDER BY utc DESC, sightings.fid DESC LIMIT :count",
        {"sign": fid, "count": count},
    ).fetchall()


def points(database: Database, chosen: Filter, view: Bounds) -> list[sqlite3.Row]:
    """The signs in view or, where they are many, one for each cell of a grid, with its count."""
    values = asdict(chosen) | view._asdict()
    source = f"FROM {_INDEXED} WHERE {_IN_VIEW} AND {_CHOSEN}"
    each = database.execute(
        f"SELECT fid, latitude, longitude, 1 AS count {source} LIMIT {_MOST_POINTS + 1}", values
    ).fetchall()
    if len(each) <= _MOST_POINTS:
        return each
    # The grid stands still while the map is dragged.
    return database.execute(
        f"SELECT min(fid) AS fid, avg(latitude) AS latitude, avg(longitude) AS longitude, "
        f"count(*) AS count {source} "
        "GROUP BY cast((latitude + 90) / :cell AS INT) * 4294967296 "
        "+ cast((longitude + 180) / :cell AS INT)",
        values | {"cell": max(1e-6, float(f"{(view.east - view.west) / _GRID_CELLS:.1g}"))},
    ).fetchall()


def roads(database: Database, view: Bounds) -> list[list[Position]]:
    """None at all if there are too many to draw, since a part of them would mislead."""
    in_view = database.execute(
        "SELECT geom FROM rtree_roads_geom CROSS JOIN roads ON fid = id WHERE NOT backwards "
        "AND maxx >= :west AND minx <= :east AND maxy >= :south AND miny <= :north "
        f"LIMIT {_MOST_ROADS + 1}",
        view._asdict(),
    ).fetchall()
    return [points_of(blob) for (blob,) in in_view] if len(in_view) <= _MOST_ROADS else []
