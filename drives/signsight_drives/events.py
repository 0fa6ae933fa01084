"""One physical sign."""

from base64 import b64encode
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from signsight_core.detection import Box
from signsight_drives.gps.route import Position

EventState = Literal["confirmed", "passed", "withdrawn"]
Side = Literal["left", "right"]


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
    speed_kmh: float | None = None
    """The vehicle's, at `last_time`."""
    sign_position: Position | None = None
    """Where the sign itself stands. Only a `passed` event can have one."""
    sign_error_m: float | None = None
    """Nine signs in ten stand within this many metres of `sign_position`."""
    side: Side | None = None
    """Of the vehicle's path, as its driver sees it."""
    crop_box: Box | None = None
    """The box in the frame from which `crop` was cut."""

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

    @property
    def sign_latitude(self) -> float | None:
        return self.sign_position.latitude if self.sign_position else None

    @property
    def sign_longitude(self) -> float | None:
        return self.sign_position.longitude if self.sign_position else None

    def to_record(self) -> dict[str, str | float | None]:
        """As `--events` writes it."""
        return {
            "id": self.id,
            "camera": self.camera,
            "source": self.source,
            "label": self.label,
            "score": round(self.score, 3),
            "first_time": round(self.first_time, 3),
            "last_time": round(self.last_time, 3),
            **vehicle_record(self.utc, self.position, self.speed_kmh),
            "sign_latitude": _rounded(self.sign_latitude, 7),
            "sign_longitude": _rounded(self.sign_longitude, 7),
            "sign_error_m": _rounded(self.sign_error_m, 1),
            "side": self.side,
            "facing": "backward" if self.backwards else "forward",
            "track_id": self.track_id,
            "crop": b64encode(self.crop).decode() if self.crop else None,
        }


def vehicle_record(
    utc: datetime | None, position: Position | None, speed_kmh: float | None
) -> dict[str, str | float | None]:
    """The fields that events and frame lines share."""
    latitude, longitude, heading = position or (None, None, None)
    return {
        "utc": utc.isoformat(timespec="milliseconds").replace("+00:00", "Z") if utc else None,
        "latitude": _rounded(latitude, 7),
        "longitude": _rounded(longitude, 7),
        "heading": None if heading is None else round(heading, 1) % 360,
        "speed_kmh": _rounded(speed_kmh, 1),
    }


def _rounded(number: float | None, digits: int) -> float | None:
    return None if number is None else round(number, digits)
