"""What is known of a source besides its frames."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from signsight_drives.fingerprints import fingerprint_of
from signsight_drives.gps.route import Position, Route

_LONGEST_DELAY = 20.0  # seconds; any more means that this machine's clock has been set
_DRIFT = 5e-5  # seconds a frame by which the camera's clock may run slow

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Clip:
    source: str
    camera: str = ""
    """The name that events carry. Default: the source."""
    start: float | None = None
    """The first frame's time in POSIX seconds."""
    route: Route | None = None
    """Its times are POSIX seconds or, if `start` is unknown, seconds from the first frame."""
    backwards: bool = False
    """A rear camera's. Its signs are for oncoming traffic."""
    is_live: bool = False
    """Its frames are being filmed now, so this machine's clock dates them."""
    is_still: bool = False
    """A photo: there is nothing to track, and each sign in it is an event."""
    drive: str = ""
    """Shared by consecutive clips. Default: the source."""
    offset: float = 0
    """Seconds from the drive's first frame to this clip's."""
    join_is_sure: bool = True
    """False if only its number says that it follows on from the clip before."""
    ends_drive: bool = False
    """No more of the drive will come once another file has begun."""
    time_scale: float = 1
    """Real seconds in a second of the footage: over 1 for a time-lapse."""
    sync_points: Sequence[tuple[float, float]] = field(default=(), repr=False)
    """Seconds of footage with their POSIX times, in order, if it pauses or changes speed."""
    has_warned: bool = False
    """The user has been told that some of it has no position."""
    fov: float | None = None
    """The lens's horizontal angle of view in degrees, if it is known."""

    def __post_init__(self) -> None:
        self.camera, self.drive = self.camera or self.source, self.drive or self.source

    def set_clock(self, seconds: float) -> None:
        """Dates the clip by its promptest frame. The one at `seconds` has just come."""
        start = time.time() - seconds
        if self.start is not None and start - self.start < _LONGEST_DELAY:
            start = min(start, self.start + _DRIFT)
        self.start = start

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same footage under any path, and different for other footage."""
        return fingerprint_of([Path(self.source)])

    def utc(self, seconds: float) -> float | None:
        """When the frame at `seconds` was filmed, in POSIX seconds."""
        return None if self.start is None else self.route_time(seconds)

    def date_time(self, seconds: float) -> datetime | None:
        if (utc := self.utc(seconds)) is not None:
            with suppress(ValueError, OverflowError, OSError):  # a damaged clock, past year 9999
                return datetime.fromtimestamp(utc, UTC)
        return None

    def position(self, seconds: float) -> Position | None:
        return self.route.at(self.route_time(seconds)) if self.route else None

    def sign_position(self, seconds: float) -> Position | None:
        """As `position`, but the first sign that the route leaves without one gets a warning."""
        position = self.position(seconds)
        if position is None and self.route and not self.has_warned:
            self.has_warned = True
            log.warning("%s: no position for a sign at %.1f s: no GPS fix", self.source, seconds)
        return position

    def speed(self, seconds: float) -> float | None:
        """The vehicle's, in metres a second."""
        return self.route.speed(self.route_time(seconds)) if self.route else None

    def speed_kmh(self, seconds: float) -> float | None:
        speed = self.speed(seconds)
        return None if speed is None else speed * 3.6

    def route_time(self, seconds: float) -> float:
        """The frame's time on the route's clock."""
        if not self.sync_points:
            return (self.start or 0) + seconds * self.time_scale
        footage, times = np.transpose(self.sync_points)
        beyond = seconds - np.clip(seconds, footage[0], footage[-1])
        return float(np.interp(seconds, footage, times) + beyond * self.time_scale)
