"""One physical sign."""

from base64 import b64encode
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from signsight_drives.gps.route import Position


@dataclass(frozen=True, slots=True)
class SignEvent:
    id: str
    state: Literal["confirmed", "passed", "withdrawn"]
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

    def to_record(self) -> dict[str, Any]:
        """As `--events` writes it."""
        latitude, longitude, heading = self.position or (None, None, None)
        return {
            "id": self.id,
            "camera": self.camera,
            "source": self.source,
            "label": self.label,
            "score": round(self.score, 3),
            "first_time": round(self.first_time, 3),
            "last_time": round(self.last_time, 3),
            "utc": self.utc and self.utc.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "latitude": latitude and round(latitude, 7),
            "longitude": longitude and round(longitude, 7),
            "heading": heading and round(heading, 1) % 360,
            "facing": "backward" if self.backwards else "forward",
            "track_id": self.track_id,
            "crop": self.crop and b64encode(self.crop).decode(),
        }
