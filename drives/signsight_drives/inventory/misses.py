"""Counts the later drives that should have seen a sign and did not."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from signsight_drives.gps.route import Position
from signsight_drives.inventory.geopackage import Database, nearby, utc_text
from signsight_drives.inventory.shapes import passes, points_of
from signsight_drives.inventory.surveys import Sighting
from signsight_drives.times import posix_time

VISIT_SECONDS = 300.0
"""Passes closer together than this are one drive, whichever cameras and files they come from."""

_SAME_WAY_METRES = 12.0
_SAME_WAY_DEGREES = 45.0
_ENOUGH = 100


def count_misses(database: Database, sightings: Sequence[Sighting]) -> int:
    """`sightings` are one sign's, oldest first. Only a way of looking that has seen it counts."""
    latest = sightings[-1]
    if latest.time is None:
        return 0
    after = latest.time + VISIT_SECONDS
    best_score = max(sighting.score for sighting in sightings)
    models = {sighting.backwards: sighting for sighting in sightings if sighting.viewpoints}
    times: list[float] = []
    for backwards, model in models.items():
        near, far = (
            [
                time
                for time, file in _passes(database, viewpoint, after, backwards=backwards)
                if _looked_for(database, file, latest.label, best_score)
            ][:_ENOUGH]
            for viewpoint in model.viewpoints
        )
        times += [time for time in near if any(abs(time - t) < VISIT_SECONDS for t in far)]
    return _count_visits(times)


def _passes(
    database: Database, viewpoint: Position, after: float, *, backwards: bool
) -> Iterator[tuple[float, int]]:
    """When a working camera went past the same way, and in which file."""
    columns, earliest = "geom, file, utc, backwards, camera_working", utc_text(after)
    for road in nearby(database, "roads", columns, [viewpoint], _SAME_WAY_METRES):
        if (
            road["camera_working"]
            and road["backwards"] == backwards
            and road["utc"]
            and road["utc"] > earliest
            and passes(
                points_of(road["geom"]),
                viewpoint,
                metres=_SAME_WAY_METRES,
                degrees=_SAME_WAY_DEGREES,
            )
        ):
            yield posix_time(road["utc"]), road["file"]


def _looked_for(database: Database, file: int, label: str, score: float) -> bool:
    min_score, labels = database.execute(
        "SELECT min_score, labels FROM files JOIN searches ON searches.fid = search "
        "WHERE files.fid = ?",
        (file,),
    ).fetchone()
    return min_score <= score and label in _labels(labels)


@lru_cache(16)
def _labels(listed: str) -> frozenset[str]:
    return frozenset(json.loads(listed))


def _count_visits(times: Iterable[float]) -> int:
    count, last = 0, -float("inf")
    for time in sorted(times):
        count += time - last > VISIT_SECONDS
        last = time
    return count
