"""What the review page is sent. Signs go as HTML, from the macros that the report uses too."""

import json
import sqlite3
from pathlib import Path

from signsight_client.review.tiles import Tiles
from signsight_client.signs_page import Moment, route_line
from signsight_client.sources.inputs import VIDEO_SUFFIXES
from signsight_core.catalogue import catalogue
from signsight_core.media.pictures import PICTURE_SUFFIXES
from signsight_core.pages import data_uri, render_page
from signsight_drives.inventory import browsing
from signsight_drives.inventory.files import footage_path
from signsight_drives.inventory.geopackage import Database
from signsight_drives.inventory.history import REVIEWS, STATUSES
from signsight_drives.inventory.shapes import Bounds

_QUEUE_SIGNS = 48
_SHOWN_SIGHTINGS = 24
_COMPASS = (
    "north",
    "north-east",
    "east",
    "south-east",
    "south",
    "south-west",
    "west",
    "north-west",
)


def page(inventory: Path, tiles: Tiles | None) -> str:
    return render_page(
        "signsight_client",
        "review.html",
        name=inventory.name,
        tiles=tiles,
        statuses=STATUSES,
        reviews=REVIEWS,
        known=list(catalogue()),
    )


def overview(database: Database) -> dict[str, object]:
    counts = [dict(row) for row in browsing.counts(database)]
    return {"counts": counts, "extent": browsing.extent(database)}


def queue(database: Database, chosen: browsing.Filter, after: tuple[float, int]) -> object:
    signs = browsing.least_certain(database, chosen, after, _QUEUE_SIGNS)
    last = signs[-1] if len(signs) == _QUEUE_SIGNS else None
    return {
        "cards": [_card(sign) for sign in signs],
        "next": last and {"certainty": last["certainty"], "after": last["fid"]},
    }


def detail(database: Database, fid: int) -> dict[str, object] | None:
    if (sign := browsing.sign(database, fid)) is None:
        return None
    sightings = browsing.sightings(database, fid, _SHOWN_SIGHTINGS)
    at_hand = {file for file in {row["file"] for row in sightings} if playable(database, file)}
    moments = [
        Moment(row["name"], None if row["last_time"] is None else max(0, row["last_time"]))
        for row in sightings
    ]
    links = [
        moment.link(f"footage/{row['file']}") if row["file"] in at_hand else None
        for row, moment in zip(sightings, moments, strict=True)
    ]
    direction, kind = sign["direction"], catalogue().get(sign["label"])
    html = render_page(
        "signsight_client",
        "review_sign.html",
        sign=sign,
        meaning=kind.meaning if kind else None,
        faces=None if direction is None else _COMPASS[round(direction / 45) % 8],
        tags=json.loads(sign["osm_tags"]),
        sightings=list(zip(sightings, moments, links, strict=True)),
    )
    facts = {name: sign[name] for name in ("label", "status", "review", "error_m")}
    seen = sightings[0]["newest"] if sightings else 0
    return _marker(sign) | facts | {"seen": seen, "html": html, "card": _card(sign)}


def map_layers(database: Database, chosen: browsing.Filter, view: Bounds) -> dict[str, object]:
    points = []
    for point in browsing.points(database, chosen, view):
        sign = browsing.sign(database, point["fid"]) if point["count"] == 1 else None
        at = [point["latitude"], point["longitude"]]
        points.append(_marker(sign) if sign else {"at": at, "count": point["count"]})
    return {"signs": points, "roads": [route_line(road) for road in browsing.roads(database, view)]}


def playable(database: Database, file: int) -> Path | None:
    path = footage_path(database, file)
    return path if path and path.suffix.lower() in VIDEO_SUFFIXES | PICTURE_SUFFIXES else None


def _card(sign: sqlite3.Row) -> str:
    return render_page("signsight_client", "review_card.html", sign=sign)


def _marker(sign: sqlite3.Row) -> dict[str, object]:
    return {
        "id": sign["fid"],
        "at": [sign["latitude"], sign["longitude"]],
        "label": sign["label"],
        "state": "rejected" if sign["review"] == "rejected" else sign["status"],
        "direction": sign["direction"],
        "side": sign["side"],
        "crop": sign["crop"] and data_uri(sign["crop"]),
    }
