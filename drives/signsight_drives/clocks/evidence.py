"""What is known of a recording before any of it is believed, and what is concluded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import PurePath

from signsight_drives.clips import Clip
from signsight_drives.gps.embedded import EmbeddedTrack
from signsight_drives.gps.route import Fix, Route
from signsight_drives.names import ClipName, parse_name

SLACK = 3.0
"""Seconds by which two times may differ and still be taken for one moment."""


class Stamp(Enum):
    """What a maker is known to write as the creation time."""

    UNKNOWN = auto()
    UTC_START = auto()
    UTC_END = auto()
    LOCAL_START = auto()


@dataclass(frozen=True, eq=False)
class Recording:
    path: PurePath
    seconds: float = 0
    """Of video; 0 if unknown."""
    created: float | None = None
    stamp: Stamp = Stamp.UNKNOWN
    time_scale: float | None = None
    """Where the file says that it is a time-lapse or slow motion."""
    track: EmbeddedTrack = field(default_factory=EmbeddedTrack)
    sidecar: Sequence[Fix] = ()
    """From the logs that lie beside it under its name."""
    backwards: bool = False

    @cached_property
    def name(self) -> ClipName:
        return parse_name(self.path)


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What the user says."""

    route: Route | None = None
    start: float | None = None
    clock_offset: float | None = None
    time_scale: float | None = None

    @property
    def sets_clock(self) -> bool:
        return self.start is not None or self.clock_offset is not None


class Zone(Enum):
    """How far a camera's clock can be taken for UTC."""

    UTC = auto()
    PRESUMED_UTC = auto()
    """Only the file's format says so."""
    SUSPECT = auto()
    """It is given as UTC, but shows local time, which may or may not be UTC."""
    LOCAL = auto()


@dataclass(frozen=True)
class CameraTime:
    """A clip's first frame on its camera's clock."""

    start: float
    zone: Zone
    may_be_end: bool = False
    """Nothing rules out that it is the last frame's time."""


@dataclass(eq=False)
class Timing:
    """One recording's evidence as it is weighed, and in the end its place in time."""

    recording: Recording
    track: EmbeddedTrack
    sidecar: Sequence[Fix]
    time_scale: float = 1
    camera_time: CameraTime | None = None
    shares_creation_time: bool = False
    start: float | None = None
    """The first frame's time in POSIX seconds."""
    sync_points: Sequence[tuple[float, float]] = ()
    route: Route | None = None
    doubt: str | None = None
    """Why the camera's clock cannot date it, and which option would."""
    is_refused: bool = False
    """The doubt is one that knowing the start would not settle."""

    @property
    def name(self) -> ClipName:
        return self.recording.name

    @property
    def length(self) -> float:
        """In real seconds."""
        return self.recording.seconds * self.time_scale

    @property
    def own_fixes(self) -> Sequence[Fix]:
        return self.track.fixes or self.sidecar

    def apply_to(self, clip: Clip) -> None:
        clip.start, clip.route = self.start, self.route
        clip.time_scale, clip.sync_points = self.time_scale, self.sync_points
