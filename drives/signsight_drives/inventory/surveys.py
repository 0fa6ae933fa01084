"""What one file adds to an inventory, and how it is stored."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from signsight_core.detection import Box
from signsight_core.selection import Selection
from signsight_drives.gps.route import Position
from signsight_drives.inventory.geopackage import utc_text
from signsight_drives.inventory.shapes import point_blob, points_of
from signsight_drives.times import posix_time

SIGHTING_COLUMNS = (
    "geom, event, label, score, utc, first_time, last_time, error_m, direction, side, backwards, "
    "viewpoints"
)


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """One sign, passed once."""

    event: str
    label: str
    score: float
    time: float | None
    """In POSIX seconds."""
    in_view: tuple[float, float] | None
    """From and to which second of its file. None in a photo."""
    place: Position
    """Its heading is the way that the sign faces."""
    error_m: float | None
    """None if `place` is only the vehicle's."""
    side: str | None
    """For the traffic that the sign faces."""
    backwards: bool = False
    viewpoints: Sequence[Position] = ()
    """Where the vehicle was while the sign was in view. A later drive must pass them to miss it."""
    crop: bytes | None = field(default=None, repr=False)
    crop_box: Box | None = None
    """Where the sign lies in `crop`."""

    def to_row(self) -> dict[str, object]:
        first_time, last_time = self.in_view or (None, None)
        viewpoints = [
            [round(latitude, 7), round(longitude, 7), None if heading is None else round(heading)]
            for latitude, longitude, heading in self.viewpoints
        ]
        return {
            "geom": point_blob(self.place),
            "event": self.event,
            "label": self.label,
            "score": round(self.score, 3),
            "utc": utc_text(self.time),
            "first_time": first_time,
            "last_time": last_time,
            "error_m": self.error_m,
            "direction": self.place.heading,
            "side": self.side,
            "backwards": self.backwards,
            "viewpoints": json.dumps(viewpoints),
            "crop_box": self.crop_box and json.dumps([round(edge) for edge in self.crop_box]),
            "crop": self.crop,
        }

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Sighting":
        """From SIGHTING_COLUMNS, which leave the crop out."""
        return cls(
            event=row["event"],
            label=row["label"],
            score=row["score"],
            time=posix_time(row["utc"]) if row["utc"] else None,
            in_view=None if row["last_time"] is None else (row["first_time"], row["last_time"]),
            place=points_of(row["geom"])[0]._replace(heading=row["direction"]),
            error_m=row["error_m"],
            side=row["side"],
            backwards=bool(row["backwards"]),
            viewpoints=[Position(*point) for point in json.loads(row["viewpoints"])],
        )


@dataclass(frozen=True, kw_only=True)
class Road:
    """A short piece of the way driven."""

    points: Sequence[Position]
    time: float | None
    """At its first point, in POSIX seconds."""
    backwards: bool = False
    camera_working: bool = True


@dataclass(frozen=True, kw_only=True)
class LimitStretch:
    points: Sequence[Position]
    time: float | None
    limit: int
    origin: str
    event: str | None
    """The sighting that set the limit."""


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What one video, one photo or a minute of a live camera showed."""

    fingerprint: str
    name: str
    path: Path | None
    """None unless it is on disk."""
    camera: str
    unit: str | None
    selection: Selection
    """What was looked for. No other sign can have been missed."""
    frames: int
    is_whole: bool
    """False if it was cut short or had frames that could not be read."""
    sightings: Sequence[Sighting] = ()
    roads: Sequence[Road] = ()
    limits: Sequence[LimitStretch] = ()
    has_positions: bool = True
