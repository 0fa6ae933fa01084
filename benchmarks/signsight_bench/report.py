"""One benchmark run, and its stored form. Fields may be added, each with a default."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec

from signsight_core.errors import SignSightError

FORMAT_VERSION = 1
MOST_SKIPPED = 0.01
DRAWN = "the drawn drive"
_LARGEST_FILE = 16 * 2**20


@dataclass(frozen=True)
class Case:
    """What was measured. Two runs' figures are compared where their cases are equal."""

    kind: str
    """model, detector, served, wire, cameras, peer or peer_served."""
    device: str
    runtime: str
    precision: str
    size: str
    wire: str = "jpeg"
    """What goes in: pixels, jpeg or h264."""
    batch: int | None = None
    cameras: int | None = None
    peer: str | None = None
    peer_side: int | None = None

    @property
    def engine(self) -> str:
        return f"{self.device} {self.runtime} {self.precision}"

    @property
    def contender(self) -> str:
        return f"{self.peer} {self.peer_side} px, {self.engine}" if self.peer else self.engine

    @property
    def frames(self) -> str:
        return f"{self.size} {self.wire}"

    def __str__(self) -> str:
        count = f" x{self.cameras}" if self.cameras else ""
        batch = f", batch {self.batch}" if self.batch else ""
        return f"{self.kind.replace('_', ' ')}{count}: {self.contender}, {self.frames}{batch}"


@dataclass(frozen=True)
class Stages:
    """Mean milliseconds for a whole batch."""

    queue_ms: float
    decode_ms: float
    find_ms: float
    read_ms: float
    batch_size: float


@dataclass(frozen=True, kw_only=True)
class Figures:
    frames_per_second: float
    examined: int = 0
    skipped: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    """Of the frames that were examined."""
    stages: Stages | None = None
    boxes_per_frame: float | None = None
    peak_memory_mb: float | None = None
    joining_seconds: float | None = None
    """Until every stream had its first reply, which is before the measurement."""

    @property
    def skipped_share(self) -> float:
        return self.skipped / max(1, self.skipped + self.examined)


@dataclass(frozen=True)
class Measurement:
    case: Case
    figures: Figures
    frame_kilobytes: float | None = None

    @property
    def speed(self) -> float:
        return self.figures.frames_per_second

    def megabits(self, camera_fps: float) -> float:
        return (self.frame_kilobytes or 0) * 8e-3 * camera_fps


def fastest(rows: Iterable[Measurement]) -> Measurement:
    return max(rows, key=lambda row: row.speed)


@dataclass(frozen=True)
class Capacity:
    case: Case
    cameras: int
    """The most that kept within the budget."""
    is_ceiling: bool = False
    """Whether more were not tried, or not let in."""


@dataclass(frozen=True)
class Machine:
    processor: str
    cores: int
    memory_mb: float | None
    system: str
    gpus: list[str]


@dataclass(frozen=True)
class Setup:
    model: str
    detail: str | None
    frames: str
    footage: str
    """What the H.264 rows, and the JPEG rows beside them, are made from."""
    server: str | None
    """The address given, or None for servers of the run's own."""
    workers: int | None
    seconds: float
    camera_fps: Annotated[float, msgspec.Meta(gt=0)]
    budget_ms: Annotated[float, msgspec.Meta(gt=0)]

    def is_held(self, figures: Figures) -> bool:
        is_prompt = figures.p99_ms is not None and figures.p99_ms <= self.budget_ms
        return is_prompt and figures.skipped_share < MOST_SKIPPED


@dataclass(frozen=True)
class Report:
    format_version: int
    time: str
    machine: Machine
    versions: dict[str, str]
    setup: Setup
    measurements: list[Measurement] = field(default_factory=list)
    capacities: list[Capacity] = field(default_factory=list)
    seconds_to_ready: dict[str, float] = field(default_factory=dict)
    """From launch, for each engine's server."""
    problems: list[str] = field(default_factory=list)
    busy_share: float | None = None
    """Of the cores, taken by other work just before or just after the run."""

    def of(self, *kinds: str) -> list[Measurement]:
        return [row for kind in kinds for row in self.measurements if row.case.kind == kind]

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def read_report(path: Path) -> Report:
    with path.open("rb") as file:
        stored = file.read(_LARGEST_FILE)
    try:
        fields = json.loads(stored)  # which takes the UTF-16 that PowerShell's > writes
        version = msgspec.convert(fields, dict).get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ValueError(f"format version {version} needs a newer SignSight")
        return msgspec.convert(fields, Report)
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        raise SignSightError(f"{path} is not a report of `bench --json`: {error}") from error
