"""What a job can be told. These are `signsight detect`'s options, under the same names."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from os import PathLike
from typing import TypeAlias

from signsight_core.errors import SettingError
from signsight_drives.delivery.options import SendOptions

PathName: TypeAlias = str | PathLike[str]

_CENTURY = 100 * 365 * 86_400

RANGES = {
    "clock_offset": (-_CENTURY, _CENTURY),
    "fov": (10, 190),
    "frame_rate": (0.01, 1000),
    "max_bitrate": (16, 10**6),
    "max_fps": (1e-6, 10**6),
    "time_scale": (0.001, 10_000),
}


class JobOptions(SendOptions, total=False):
    """None is the same as leaving one out."""

    min_score: float | None
    signs: str | Iterable[str] | None
    country: str | None

    gps: PathName | None
    start: str | datetime | float | None
    """ISO 8601, a datetime or POSIX seconds."""
    clock_offset: float | None
    time_scale: float | None
    camera: str | None
    rear: str | None
    skip_rear: bool
    frame_rate: float | None
    fov: float | None

    max_fps: float | None
    max_bitrate: int | None

    jsonl: PathName | None
    events: PathName | None
    geojson: PathName | None
    report: PathName | None
    inventory: PathName | None
    overlay: PathName | None
    labels: PathName | None
    show: bool


def check_ranges(options: Mapping[str, object]) -> None:
    for name, (least, most) in RANGES.items():
        value = options.get(name)
        if value is not None and not (isinstance(value, int | float) and least <= value <= most):
            raise SettingError(f"{name} must be a number from {least} to {most}, not {value!r}")
