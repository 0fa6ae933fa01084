"""What a job reads: its sources' frames, and what is known of their drives."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from signsight_client.options import JobOptions, check_ranges
from signsight_client.outputs.label_folder import without_dataset
from signsight_client.outputs.overlay_files import without_overlays
from signsight_client.sources.inputs import Input, Source, find_sources
from signsight_client.sources.planning import Filming, Plan
from signsight_core.errors import FrameError, SettingError
from signsight_core.frames import Frame, FrameResult
from signsight_drives.clips import Clip
from signsight_drives.gps.gpsd import PORT, gpsd_route
from signsight_drives.gps.logs import GpsError, read_log
from signsight_drives.gps.route import Route
from signsight_drives.times import posix_time


@dataclass(frozen=True)
class Footage:
    sources: Sequence[Source]
    clips: Mapping[str, Clip]
    """By each frame's `source`."""
    files: Sequence[Path] = ()
    """Every file that was named or found, logs included. No output may replace one."""
    problems: Sequence[str] = ()
    """Met before any frame was read."""
    timed: Callable[[FrameResult], FrameResult] = lambda result: result
    """Gives a picture that is a frame its number and time."""

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)

    @property
    def is_stored(self) -> bool:
        """Whether it is all in files, so that reading ahead waits for no pipe and no network."""
        return all(s.problem or (s.address is None and s.path.is_file()) for s in self.sources)

    def count_frames(self) -> int | None:
        return None if self.is_live else sum(source.count_frames() for source in self.sources)

    def frames(
        self, options: JobOptions, stop: threading.Event, *, is_remote: bool
    ) -> Iterator[Frame]:
        """As they are best sent. Whatever goes wrong in one source, the next is still read."""
        for source in self.sources:
            try:
                if source.is_video and (options.get("max_fps") or options.get("max_bitrate")):
                    yield from _thinned(source.frames(stop=stop), options, is_remote=is_remote)
                else:
                    yield from source.frames(packets=True, stop=stop)
            except Exception as error:
                # Its text may hold the URL, and so a password.
                cause = type(error).__name__ if source.address else repr(error)
                yield Frame(FrameError(f"cannot be read: {cause}"), source=str(source.path))


@contextmanager
def open_footage(inputs: Iterable[Input], options: JobOptions, *, place: bool) -> Iterator[Footage]:
    """Without `place`, no GPS log is looked for and no EXIF is read."""
    check_ranges(options)
    sources, gps = find_sources(inputs), options.get("gps")
    if overlay := options.get("overlay"):
        sources = without_overlays(sources, Path(overlay))
    if labels := options.get("labels"):
        sources = without_dataset(sources, Path(labels))
    files = [source.path for source in sources] + ([Path(gps)] if gps else [])
    is_live = any(source.is_live for source in sources)
    with ExitStack() as stack:
        filming = Filming(
            camera=options.get("camera"),
            rear=options.get("rear"),
            frame_rate=options.get("frame_rate"),
            fov=options.get("fov"),
            route=_route(os.fspath(gps), stack, is_live=is_live) if gps else None,
            start=_posix(options.get("start")),
            clock_offset=options.get("clock_offset"),
            time_scale=options.get("time_scale"),
        )
        if options.get("skip_rear"):
            sources = [s for s in sources if not (s.is_video and filming.is_rear(str(s.path)))]
        plan = Plan(sources, filming, place=place)
        yield Footage(sources, plan.clips, [*files, *plan.logs], plan.problems, plan.timed)


def drawn_footage() -> Footage:
    """The demo's drive."""
    from signsight_client.drawn import drive

    class Drawn(Source):
        def frames(
            self, *, packets: bool = False, stop: threading.Event | None = None
        ) -> Iterator[Frame]:
            return drive.drawn_drive()

        def count_frames(self) -> int:
            return drive.FRAMES

    return Footage(
        [Drawn(Path(drive.SOURCE), Path(drive.SOURCE))], {drive.SOURCE: drive.drawn_clip()}
    )


def _thinned(frames: Iterator[Frame], options: JobOptions, *, is_remote: bool) -> Iterator[Frame]:
    from signsight_client.sources.thinning import compress, limit_rate

    if max_fps := options.get("max_fps"):
        frames = limit_rate(frames, max_fps)
    max_bitrate = options.get("max_bitrate")
    return compress(frames, max_bitrate) if max_bitrate or is_remote else frames


def _posix(start: str | datetime | float | None) -> float | None:
    if start is None:
        return None
    try:
        when = start if isinstance(start, str | datetime) else datetime.fromtimestamp(start, UTC)
        return posix_time(when if isinstance(when, str) else when.isoformat())
    except (ValueError, OverflowError, OSError) as error:
        raise SettingError(
            f"--start {start} is not a time such as 2025-06-01T14:00:00+02:00"
        ) from error


def _route(gps: str, stack: ExitStack, *, is_live: bool) -> Route:
    if gps != "gpsd" and not gps.startswith("gpsd://"):
        if not (route := Route(read_log(Path(gps)))).fixes:
            raise GpsError(f"{gps}: it holds no track of GPS fixes")
        return route
    if not is_live:
        raise SettingError("gpsd knows where the vehicle is now: for recordings, give a log")
    try:
        address = urlsplit(gps)
        receiver = gpsd_route(address.hostname or "localhost", address.port or PORT)
    except ValueError as error:
        raise SettingError(f"--gps {gps}: {error}") from error
    return stack.enter_context(receiver)
