"""Works out each source's drive, camera, clock and route before its frames are read."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

from signsight_client.sources.inputs import Source
from signsight_client.sources.recordings import (
    Recording,
    gap_between,
    group_into_drives,
    looks_rear,
    offsets,
)
from signsight_core.errors import SettingError
from signsight_core.frames import FrameResult
from signsight_drives.clips import Clip
from signsight_drives.fingerprints import fingerprint_of
from signsight_drives.gps.exif import Exif, read_exif
from signsight_drives.gps.logs import GpsError, log_beside, read_embedded, read_log
from signsight_drives.gps.route import Fix, Route

_LENGTH_SLACK = 3.0  # seconds by which a log may differ from the footage that it was made with
_OTHER_ZONE = 14 * 60  # seconds; zones differ by a quarter of an hour or more

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filming:
    """What the user says about the footage."""

    camera: str | None = None
    rear: str | None = None
    """A pattern for a rear camera's names. Default: the names that dashcams give them."""
    frame_rate: float | None = None
    """With it, each folder's pictures are consecutive frames."""
    route: Route | None = None
    start: float | None = None
    clock_offset: float | None = None
    time_scale: float | None = None
    """Real seconds in a second of video. Default: as the evidence has it."""

    def is_rear(self, name: str) -> bool:
        path = Path(name)
        if self.rear is None:
            return looks_rear(path)
        return any(fnmatch(part.lower(), self.rear.lower()) for part in (name, path.name))


class Plan:
    def __init__(self, sources: Sequence[Source], filming: Filming, *, place: bool = True) -> None:
        """Without `place`, no GPS log and no EXIF is read."""
        self._filming, self._place = filming, place
        self.clips: dict[str, Clip] = {}
        """By each frame's `source`."""
        self.logs: list[Path] = []
        self.problems: list[str] = []
        self._numbers: dict[str, int] = {}
        videos, folders = [], defaultdict(list)
        for source in sources:
            if source.is_live:
                self.clips[str(source.path)] = self._clip(str(source.path), is_live=True)
            elif source.is_video:
                videos.append(Recording.of(source.path))
            elif source.problem:
                self.clips[str(source.path)] = Clip(str(source.path), is_still=True)
            elif filming.frame_rate:
                folders[source.path.parent].append(source.path)
            else:
                self._add_photo(source.path)
        drives = group_into_drives(videos)
        if filming.start is not None:
            ways = [filming.is_rear(str(drive[0].path)) for drive in drives] + [False] * len(
                folders
            )
            if not ways or len(ways) > len(set(ways)):
                raise SettingError("--start dates one drive: for other inputs, use --clock-offset")
        for drive in drives:
            self._add_drive(drive)
        for folder, pictures in folders.items():
            self._add_frames(folder, pictures)

    def timed(self, result: FrameResult) -> FrameResult:
        """Gives a picture that is a frame its number and time."""
        if (number := self._numbers.get(result.frame.source)) and self._filming.frame_rate:
            time = number / self._filming.frame_rate
            return replace(result, frame=replace(result.frame, time=time, number=number))
        return result

    def _clip(self, source: str, *, is_live: bool = False) -> Clip:
        filming, path = self._filming, Path(source).absolute()
        camera = source if is_live else (path if path.is_dir() else path.parent).resolve().name
        backwards = filming.is_rear(source)
        return Clip(
            source,
            filming.camera or camera,
            route=filming.route,
            backwards=backwards,
            is_live=is_live,
            ends_drive=not is_live,
            time_scale=1 if is_live else filming.time_scale or 1,
        )

    def _add_photo(self, path: Path) -> None:
        clip = self.clips[str(path)] = self._clip(str(path))
        exif = read_exif(path) if self._place else Exif()
        clip.is_still, clip.drive = True, str(path.parent)
        clip.start = exif.gps_time or self._by_clock(exif)
        if exif.position and not clip.position(0):
            clip.route = Route([Fix(clip.start or 0, exif.position)])

    def _add_frames(self, folder: Path, pictures: list[Path]) -> None:
        clip, step = self._clip(str(folder)), 1 / (self._filming.frame_rate or 1)
        clip.fingerprint = fingerprint_of([pictures[0], pictures[-1]])
        for number, path in enumerate(pictures):
            self.clips[str(path)], self._numbers[str(path)] = clip, number
        if not self._place:
            return
        exifs = [read_exif(path) for path in pictures]
        clip.start = self._stated_start(clip) or exifs[0].gps_time or self._by_clock(exifs[0])
        if clip.route:
            self._lay_on_route([clip], len(pictures) * step)
        else:
            times = ((clip.start or 0) + number * step for number in range(len(exifs)))
            fixes = zip(times, exifs, strict=True)
            clip.route = Route(Fix(time, exif.position) for time, exif in fixes if exif.position)

    def _add_drive(self, drive: list[Recording]) -> None:
        clips, fixes = [self._clip(str(recording.path)) for recording in drive], []
        starts = zip(clips, drive, offsets(drive), strict=True)
        for index, (clip, recording, offset) in enumerate(starts):
            self.clips[clip.source] = clip
            clip.drive, clip.offset, clip.ends_drive = clips[0].source, offset, clip is clips[-1]
            clip.join_is_sure = not index or gap_between(drive[index - 1], recording) is not None
            clip.start = self._stated_start(clip) or self._by_clock(recording)
            if self._place and not clip.route and recording.path.is_file():
                try:
                    fixes += self._own_fixes(clip, recording)
                except GpsError as error:
                    self.problems.append(str(error))
        if fixes:  # one route, so that a sign between two clips' logs has a position
            route = Route(fixes)
            for clip in clips:
                clip.route = route
        if self._place:
            self._lay_on_route(clips, clips[-1].offset + drive[-1].seconds)

    def _own_fixes(self, clip: Clip, recording: Recording) -> list[Fix]:
        if beside := log_beside(recording.path):
            self.logs.append(beside)
            fixes, start = read_log(beside), None
        else:
            fixes, start = read_embedded(recording.path)
        if start is not None:
            clip.start = start
        elif fixes and _is_as_long(fixes, recording.seconds):
            first = min(fix.time for fix in fixes)
            # Dashcams write local time where UTC belongs. The clip's own log knows better.
            if clip.start is None:
                clip.start = first + (self._filming.clock_offset or 0)
            elif abs(clip.start - first) > _OTHER_ZONE and not self._is_clock_set:
                clip.start = first
        return fixes

    def _lay_on_route(self, clips: list[Clip], seconds: float) -> None:
        """Dates undated clips by the route where that is safe, and says if they miss it."""
        first, filming = clips[0], self._filming
        if not (first.route and (fixes := first.route.fixes)):
            return
        if first.start is None and (_is_as_long(fixes, seconds) or self._is_clock_set):
            first.start = fixes[0].time + (filming.clock_offset or 0)
        for clip in clips:
            if clip.start is None and first.start and (clip.join_is_sure or filming.route):
                clip.start = first.start + clip.offset
        if first.start is None:
            log.warning(
                "%s: no positions, since it does not say when it began in UTC. "
                "Give --start or --clock-offset",
                first.source,
            )
        elif first.start > fixes[-1].time or first.start + seconds < fixes[0].time:
            log.warning(
                "%s: no positions, since the GPS log begins %+.0f s from it. "
                "If the camera's clock is not UTC, give --clock-offset",
                first.source,
                fixes[0].time - first.start,
            )

    @property
    def _is_clock_set(self) -> bool:
        return self._filming.start is not None or self._filming.clock_offset is not None

    def _stated_start(self, clip: Clip) -> float | None:
        start = self._filming.start
        return start and start + clip.offset + (self._filming.clock_offset or 0)

    def _by_clock(self, file: Recording | Exif) -> float | None:
        """A time in an unknown zone is used only once the user has said how it differs from UTC."""
        offset = self._filming.clock_offset
        clock = file.clock or (None if offset is None else file.local_clock)
        return clock and clock + (offset or 0)


def _is_as_long(fixes: list[Fix], seconds: float) -> bool:
    times = [fix.time for fix in fixes]
    return abs(max(times) - min(times) - seconds) <= _LENGTH_SLACK
