"""One physical sign."""

from base64 import b64encode
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from signsight_drives.gps.route import Position

EventState = Literal["confirmed", "passed", "withdrawn"]


@dataclass(frozen=True, slots=True)
class SignEvent:
    id: str
    state: EventState
    """`confirmed` as soon as reads agree, and again if nearer ones agree on another label. Then
    `passed`, which is the record, or `withdrawn` if nearer reads have left it in doubt."""
    camera: str
    source: str
    """Where it was first seen. Both times are seconds from that source's first frame."""
    label: str
    score: float
    first_time: float
    last_time: float
    utc: datetime | None
    """At `last_time`, as `position` is."""
    position: Position | None
    backwards: bool
    track_id: int | None
    drive: str
    drive_time: float
    """`last_time` in seconds from the drive's first frame."""
    crop: bytes | None = field(repr=False)
    """The best view of it as a JPEG, where crops were asked for."""

    @property
    def latitude(self) -> float | None:
        return self.position.latitude if self.position else None

    @property
    def longitude(self) -> float | None:
        return self.position.longitude if self.position else None

    @property
    def heading(self) -> float | None:
        """The vehicle's, in degrees clockwise from north."""
        return self.position.heading if self.position else None

    def to_record(self) -> dict[str, str | float | None]:
        """As `--events` writes it."""
        latitude, longitude, heading = self.latitude, self.longitude, self.heading
        utc = self.utc.isoformat(timespec="milliseconds") if self.utc else None
        return {
            "id": self.id,
            "camera": self.camera,
            "source": self.source,
            "label": self.label,
            "score": round(self.score, 3),
            "first_time": round(self.first_time, 3),
            "last_time": round(self.last_time, 3),
            "utc": utc.replace("+00:00", "Z") if utc else None,
            "latitude": None if latitude is None else round(latitude, 7),
            "longitude": None if longitude is None else round(longitude, 7),
            "heading": None if heading is None else round(heading, 1) % 360,
            "facing": "backward" if self.backwards else "forward",
            "track_id": self.track_id,
            "crop": b64encode(self.crop).decode() if self.crop else None,
        }
