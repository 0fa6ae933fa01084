"""Which video files are consecutive clips from one camera."""

import re
import statistics
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import av

from signsight_client.sources.containers import open_video
from signsight_core.errors import FrameError
from signsight_core.media.demuxing import stated_seconds, video_stream
from signsight_drives.gps.logs import posix_time

_TIME_IN_NAME = re.compile(
    r"(20\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)[-_ T]?([0-2]\d)[-_.:]?([0-5]\d)[-_.:]?([0-5]\d)"
)
# 20240323_120000_NR, 2024_0323_120000_001R, FILE0001_R, 2024-03-23_12-00-00-back
_REAR_NAME = re.compile(
    r"(\d{4}|\d_\d{3})(_?[NEPM]?R|_RH)$|\d[-_ ]?(?i:rear|back)$|(^|[-_ ])(?i:rear)([-_ \d]|$)"
)
_REAR_FOLDERS = ("rear", "back")
_TRIGGER = re.compile(r"(?<=\d_)[NEM](?=[FRI]$)")  # why it was recorded: normal, event or manual
_JOIN_SLACK = 3.0  # seconds
_WHOLE_SECOND = 0.9  # clocks show whole seconds, so a smaller gap or overlap may be none
_EARLIEST = posix_time("2005-01-01")  # a clock that was never set shows 1904, 1970 or 2000


@dataclass(frozen=True)
class Recording:
    path: Path
    seconds: float
    """0 if unknown."""
    clock: float | None
    """The file's creation time, which its format says is UTC."""
    local_clock: float | None
    """The time in its name, in a zone that it does not give."""

    @classmethod
    def of(cls, path: Path) -> "Recording":
        seconds, clock, local_clock = 0.0, None, None
        if not path.is_file():  # a URL, or a pipe that can be read only once
            return cls(path, seconds, clock, local_clock)
        unreadable = av.FFmpegError, OSError, FrameError  # reported when its frames are read
        with suppress(*unreadable, KeyError, ValueError), open_video(path) as container:
            seconds = stated_seconds(container, video_stream(container))
            seconds = seconds or (container.duration or 0) / av.time_base
            created = posix_time(container.metadata["creation_time"])
            clock = created if created >= _EARLIEST else None
        if named := _TIME_IN_NAME.search(path.stem):
            with suppress(ValueError):
                local_clock = posix_time("{}-{}-{}T{}:{}:{}".format(*named.groups()))
        return cls(path, seconds, clock, local_clock)


def looks_rear(path: Path) -> bool:
    return path.parent.name.lower() in _REAR_FOLDERS or bool(_REAR_NAME.search(path.stem))


def group_into_drives(recordings: Iterable[Recording]) -> list[list[Recording]]:
    """Front and rear clips may alternate: each is joined to the last with a name like its own."""
    drives: list[list[Recording]] = []
    latest: dict[tuple[Path, str], list[Recording]] = {}
    for recording in recordings:
        path = recording.path
        camera = path.parent, re.sub(r"\d+", "#", _TRIGGER.sub("", path.stem)) + path.suffix
        if camera not in latest or not _follows(latest[camera][-1], recording):
            latest[camera] = []
            drives.append(latest[camera])
        latest[camera].append(recording)
    return drives


def offsets(drive: list[Recording]) -> list[float]:
    """Seconds from the drive's first frame to each clip's."""
    gaps = [gap for pair in pairwise(drive) if (gap := gap_between(*pair)) is not None]
    usual = statistics.median(gaps) if gaps else 0
    usual = usual if abs(usual) >= _WHOLE_SECOND else 0
    return list(accumulate((clip.seconds + usual for clip in drive[:-1]), initial=0.0))


def gap_between(first: Recording, second: Recording) -> float | None:
    """By their clocks, where these tell them apart. Negative for an overlap."""
    for start, next_start in ((first.local_clock, second.local_clock), (first.clock, second.clock)):
        if start and next_start and start != next_start:
            return next_start - start - first.seconds
    return None


def _follows(first: Recording, second: Recording) -> bool:
    if not (first.seconds and second.seconds):
        return False
    if (gap := gap_between(first, second)) is not None:
        return -min(_JOIN_SLACK, first.seconds) < gap <= _JOIN_SLACK
    if first.local_clock:  # two channels, filmed at once
        return False
    numbers = (map(int, re.findall(r"\d+", clip.path.stem)) for clip in (first, second))
    return [after - before for before, after in zip(*numbers, strict=True) if after != before] == [
        1
    ]
