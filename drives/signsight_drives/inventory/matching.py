"""Decides which known sign each sighting shows: by place, direction, side and label."""

import math
import sqlite3
from collections.abc import Iterator

from signsight_core.labels import ends_limit, limit_on
from signsight_drives.gps.route import Position
from signsight_drives.inventory.geopackage import Database, nearby
from signsight_drives.inventory.shapes import turn
from signsight_drives.inventory.surveys import Sighting

MOST_METRES = 60.0

_LEAST_METRES = 8.0
_VEHICLE_ERROR = 20.0  # metres from a sign to where the vehicle last saw it
_REACH = 1.7  # from the radius that holds 9 in 10 to that which holds 999 in 1000
_MOST_DEGREES = 60.0
_REPLACED_METRES = 20.0
_SAME_ROAD_METRES = 10.0  # further aside, another limit is more likely that of a slip road
_OVERHEAD_METRES = 3.0  # a sign over the road, or on an island, is on either side by the lane
_PASS_SECONDS = 30.0
_PRIORITY_SIGNS = {"stop", "yield", "priority_road", "end_of_priority_road"}
_COLUMNS = "fid, label, review, latitude, longitude, error_m, direction, side"

Misfit = tuple[int, bool, float]
"""Of label, side and place. The least is the best."""


def candidates(database: Database, sighting: Sighting) -> Iterator[tuple[Misfit, int]]:
    """The signs that it may show."""
    place = sighting.place
    for sign in nearby(database, "signs", _COLUMNS, [place], MOST_METRES):
        if None in (sign["label"], sign["latitude"], sign["longitude"]):  # drawn in by hand
            continue
        east, north = place.metres_to(Position(sign["latitude"], sign["longitude"]))
        metres = math.hypot(east, north)
        errors = (error or _VEHICLE_ERROR for error in (sign["error_m"], sighting.error_m))
        reach = min(MOST_METRES, max(_LEAST_METRES, _REACH * math.hypot(*errors)))
        is_across = {sign["side"], sighting.side} == {"left", "right"}
        if metres > (_OVERHEAD_METRES if is_across else reach) or _faces_away(sign, place):
            continue
        angle = math.radians(place.heading or 0)
        aside = (
            metres if place.heading is None else east * math.cos(angle) - north * math.sin(angle)
        )
        is_in_place = metres <= _REPLACED_METRES and abs(aside) <= _SAME_ROAD_METRES
        if (rank := _label_rank(database, sign, sighting.label, is_in_place)) is not None:
            yield (rank, is_across, metres / reach), sign["fid"]


def is_taken(database: Database, sign: int, file: int, sighting: Sighting) -> bool:
    """Whether this file has shown the sign to be another one than `sighting`'s.

    Two in view at once are two signs. So are two labels in one pass. One label twice running is
    one sign that was hidden for a while.
    """
    others = database.execute(
        "SELECT label, first_time, last_time FROM sightings INDEXED BY sightings_by_sign "
        "WHERE sign = ? AND file = ?",
        (sign, file),
    )
    for label, first, last in others:
        if sighting.in_view is None:
            return True
        apart = max(first - sighting.in_view[1], sighting.in_view[0] - last)
        if apart <= (0 if label == sighting.label else _PASS_SECONDS):
            return True
    return False


def _faces_away(sign: sqlite3.Row, place: Position) -> bool:
    if sign["direction"] is None or place.heading is None:
        return False
    return abs(turn(sign["direction"], place.heading)) > _MOST_DEGREES


def _label_rank(database: Database, sign: sqlite3.Row, label: str, is_in_place: bool) -> int | None:
    """0 for its own label, 1 for one that it has been read as, 2 for one that may replace it."""
    if label == sign["label"]:
        return 0
    query = "SELECT 1 FROM sightings WHERE sign = ? AND label = ?"
    if database.execute(query, (sign["fid"], label)).fetchone():
        return 1
    may_be_replaced = sign["review"] != "rejected" and is_in_place
    return 2 if may_be_replaced and _are_rivals(label, sign["label"]) else None


def _are_rivals(one: str, other: str) -> bool:
    """Labels that contradict each other. Any other two may share a pole."""
    are_limits = all(limit_on(label) or ends_limit(label) for label in (one, other))
    return are_limits or {one, other} <= _PRIORITY_SIGNS
