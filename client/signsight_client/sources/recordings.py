"""Gathers what a video file and the logs around it say about when and where it was filmed."""

import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath

import av

from signsight_client.sources.containers import open_video
from signsight_client.sources.inputs import VIDEO_SUFFIXES
from signsight_core.errors import FrameError
from signsight_core.media.demuxing import frame_rate, vetted_seconds, video_stream
from signsight_drives.clocks.evidence import Recording, Stamp
from signsight_drives.gps.embedded import EmbeddedTrack, read_embedded
from signsight_drives.gps.logs import GpsError, is_log, read_log
from signsight_drives.gps.outliers import plausible
from signsight_drives.gps.route import Fix
from signsight_drives.times import posix_time

_LOG_SUFFIXES = (".gpx", ".nmea", ".nma", ".gps")
_EARLIEST = posix_time("2005-01-01")  # a clock that was never set shows 1904, 1970 or 2000
_EXIFTOOLS_AT_ONCE = 4
# A phone varies its frame rate with the light, so an ordinary capture rate means nothing.
_MOST_TIME_LAPSE_RATE = 16
_LEAST_SLOW_MOTION_RATE = 90
_LEAST_RATIO = 1.8


def read_header(path: Path) -> Recording:
    if not path.is_file():  # a URL, or a pipe that can be read only once
        return Recording(path)
    try:
        with open_video(path) as container:
            stream = video_stream(container)
            seconds = vetted_seconds(container, stream)
            tags, rate = stream.metadata | container.metadata, frame_rate(stream)
    except (av.FFmpegError, OSError, FrameError):  # reported when its frames are read
        return Recording(path)
    created, stamp = _creation_time(tags)
    return Recording(
        path, seconds, created=created, stamp=stamp, time_scale=stated_time_scale(tags, rate)
    )


def _creation_time(tags: Mapping[str, str]) -> tuple[float | None, Stamp]:
    with suppress(KeyError, ValueError):  # an iPhone's plain creation time is that of the export
        return posix_time(tags["com.apple.quicktime.creationdate"]), Stamp.UTC_START
    stamp = Stamp.UNKNOWN
    if "com.android.version" in tags:
        stamp = Stamp.UTC_END
    elif "GoPro" in tags.get("handler_name", ""):
        stamp = Stamp.LOCAL_START
    with suppress(KeyError, ValueError):
        if (created := posix_time(tags["creation_time"])) >= _EARLIEST:
            return created, stamp
    return None, stamp


def stated_time_scale(tags: Mapping[str, str], played_rate: float) -> float | None:
    """Android says at what rate it filmed."""
    with suppress(KeyError, ValueError, ZeroDivisionError, OverflowError):
        filmed_rate = float(tags["com.android.capture.fps"])
        scale = played_rate / filmed_rate
        if filmed_rate <= _MOST_TIME_LAPSE_RATE and scale >= _LEAST_RATIO:
            return round(played_rate) / filmed_rate
        if filmed_rate >= _LEAST_SLOW_MOTION_RATE and 1 / scale >= _LEAST_RATIO:
            return 1 / round(1 / scale)
    return None


class GpsReader:
    """Adds each video's own track and sidecar logs to its recording."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self.logs: dict[Path, list[Fix]] = {}
        self._exiftool = shutil.which("exiftool")
        self._has_found_any = False
        self._with_sidecar: set[PurePath] = set()
        self._folders: dict[Path, dict[str, list[Path]]] = {}

    def read(self, recordings: Sequence[Recording]) -> list[Recording]:
        with ThreadPoolExecutor(_EXIFTOOLS_AT_ONCE) as pool:
            tracks = list(pool.map(self._track, recordings))
        recordings = [
            replace(recording, track=track, sidecar=self._sidecar(recording))
            for recording, track in zip(recordings, tracks, strict=True)
        ]
        self._has_found_any = any(one.track.fixes or one.sidecar for one in recordings)
        return recordings

    def why_no_fixes(self, recording: Recording) -> str | None:
        """For a video without fixes. None if the footage simply has no GPS."""
        if recording.path in self._with_sidecar:
            return "the GPS log beside it holds no fixes"
        if self._exiftool is None:
            return "it has no GPS log beside it, and a track inside it needs exiftool. Install that"
        return "it has no GPS fixes, though other videos have" if self._has_found_any else None

    def _track(self, recording: Recording) -> EmbeddedTrack:
        if self._exiftool and (video := Path(recording.path)).is_file():
            try:
                return read_embedded(video, self._exiftool)
            except GpsError as error:
                self.problems.append(str(error))
        return EmbeddedTrack()

    def _sidecar(self, recording: Recording) -> list[Fix]:
        if not (video := Path(recording.path)).is_file():
            return []
        if video.parent not in self._folders:
            self._folders[video.parent] = _by_stem(video.parent)
        beside = self._folders[video.parent]
        for stems in ((video.stem, video.name), (recording.name.shared_stem,)):
            paths = [path for stem in stems for path in beside.get(stem.casefold(), ())]
            if found := [self._fixes(path) for path in paths if _is_sidecar(path)]:
                self._with_sidecar.add(recording.path)
                return found[0] if len(found) == 1 else plausible(found)
        return []

    def _fixes(self, path: Path) -> list[Fix]:
        if path not in self.logs:
            self.logs[path] = []
            try:
                self.logs[path] = read_log(path)
            except GpsError as error:
                self.problems.append(str(error))
        return self.logs[path]


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    """Without regard to case, as on the card that the files came from."""
    files = defaultdict(list)
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() not in VIDEO_SUFFIXES:
                files[path.stem.casefold()].append(path)
    return files


def _is_sidecar(path: Path) -> bool:
    """One with a log's ending is read whatever it holds, so that the user hears what is wrong."""
    return path.is_file() and (path.suffix.lower() in _LOG_SUFFIXES or is_log(path))
