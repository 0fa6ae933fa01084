"""Works out each source's drive, camera, clock and route before its frames are read."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

from signsight_client.sources.inputs import Source
from signsight_client.sources.recordings import GpsReader, read_header
from signsight_core.errors import SettingError
from signsight_core.frames import FrameResult
from signsight_drives.clips import Clip
from signsight_drives.clocks.dating import ONE_DRIVE_ONLY, date_recordings
from signsight_drives.clocks.evidence import Overrides, Recording, Stamp, Timing
from signsight_drives.clocks.joins import gap_between, group_into_drives, offsets
from signsight_drives.clocks.pictures import picture_time, place_frames, place_photo
from signsight_drives.clocks.routes import why_unplaced
from signsight_drives.fingerprints import fingerprint_of
from signsight_drives.gps.exif import read_exif
from signsight_drives.names import parse_name

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Filming(Overrides):
    """What the user says about the footage."""

    camera: str | None = None
    rear: str | None = None
    """A pattern for a rear camera's names. Default: the names that dashcams give them."""
    frame_rate: float | None = None
    """With it, each folder's pictures are consecutive frames."""
    fov: float | None = None

    def is_rear(self, name: str) -> bool:
        path = Path(name)
        if self.rear is None:
            return parse_name(path).is_rear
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
        self._unplaced: dict[str, list[Clip]] = defaultdict(list)
        videos, folders = [], defaultdict(list)
        for source in sources:
            if source.is_live:
                self.clips[str(source.path)] = self._clip(str(source.path), is_live=True)
            elif source.is_video:
                videos.append(source.path)
            elif source.problem:
                self.clips[str(source.path)] = Clip(str(source.path), is_still=True)
            elif filming.frame_rate:
                folders[source.path.parent].append(source.path)
            else:
                self._add_photo(source.path)
        if filming.start is not None and bool(videos) + len(folders) != 1:
            raise SettingError(ONE_DRIVE_ONLY)
        self._add_videos(videos)
        for folder, pictures in folders.items():
            self._add_frames(folder, pictures)
        self._warn()

    def timed(self, result: FrameResult) -> FrameResult:
        """Gives a picture that is a frame its number and time."""
        if (number := self._numbers.get(result.frame.source)) and self._filming.frame_rate:
            time = number / self._filming.frame_rate
            return replace(result, frame=replace(result.frame, time=time, number=number))
        return result

    def _clip(self, source: str, *, is_live: bool = False) -> Clip:
        filming, path = self._filming, Path(source).absolute()
        camera = source if is_live else (path if path.is_dir() else path.parent).resolve().name
        return Clip(
            source,
            filming.camera or camera,
            route=filming.route if is_live else None,
            backwards=filming.is_rear(source),
            is_live=is_live,
            ends_drive=not is_live,
            fov=filming.fov,
        )

    def _add_photo(self, path: Path) -> None:
        clip = self.clips[str(path)] = self._clip(str(path))
        clip.is_still, clip.drive = True, str(path.parent)
        if self._place:
            self._note(clip, place_photo(clip, read_exif(path), self._filming))

    def _add_frames(self, folder: Path, pictures: list[Path]) -> None:
        filming, clip = self._filming, self._clip(str(folder))
        step = 1 / (filming.frame_rate or 1)
        clip.fingerprint = fingerprint_of([pictures[0], pictures[-1]])
        for number, path in enumerate(pictures):
            self.clips[str(path)], self._numbers[str(path)] = clip, number
        if not self._place:
            return
        exifs = [read_exif(path) for path in pictures]
        # The offset is added again in dating, but must not shift a time that came from GPS.
        taken = picture_time(exifs[0], filming)
        created = None if taken is None else taken - (filming.clock_offset or 0)
        frames = Recording(folder / "frames", len(pictures) * step, created, Stamp.UTC_START)
        (timing,), _ = date_recordings([frames], filming)
        timing.apply_to(clip)
        if not place_frames(clip, exifs, step, filming):
            self._note(clip, why_unplaced(timing, filming.route))

    def _add_videos(self, paths: list[Path]) -> None:
        filming, gps = self._filming, GpsReader()
        recordings = [
            replace(read_header(path), backwards=filming.is_rear(str(path))) for path in paths
        ]
        if self._place:
            recordings = gps.read(recordings)
            self.logs += gps.logs
            self.problems += gps.problems
        timings, cautions = date_recordings(recordings, filming)
        for caution in cautions if self._place else ():
            log.warning("%s", caution)
        for drive in group_into_drives(timings):
            for index, (timing, offset) in enumerate(zip(drive, offsets(drive), strict=True)):
                source = str(timing.recording.path)
                clip = self.clips[source] = self._clip(source)
                clip.drive, clip.offset = str(drive[0].recording.path), offset
                clip.ends_drive = timing is drive[-1]
                clip.join_is_sure = not index or gap_between(drive[index - 1], timing) is not None
                timing.apply_to(clip)
                if self._place and timing.recording.seconds:  # else it is reported as unreadable
                    self._note(clip, _why_unplaced(timing, filming, gps))

    def _note(self, clip: Clip, why: str | None) -> None:
        if why:
            clip.has_warned = True
            self._unplaced[why].append(clip)

    def _warn(self) -> None:
        for why, (first, *others) in self._unplaced.items():
            more = f" (and {len(others)} more)" if others else ""
            log.warning("%s%s: no positions, since %s", first.source, more, why)


def _why_unplaced(timing: Timing, filming: Filming, gps: GpsReader) -> str | None:
    if filming.route or timing.route or timing.own_fixes:
        return why_unplaced(timing, filming.route)
    return gps.why_no_fixes(timing.recording)
