"""Turns the paths, URLs and cameras that a user names into frames."""

import os
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from signsight_client.sources import addresses
from signsight_core.errors import FrameError, SettingError
from signsight_core.frames import Frame
from signsight_core.media.pictures import PICTURE_SUFFIXES

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"}
    | {".wmv", ".asf", ".flv", ".3gp", ".h264", ".h265", ".264", ".265", ".hevc"}
)
# Pictures that cannot be decoded. They are taken in, so that they are refused and not overlooked.
_UNSUPPORTED_PICTURES = frozenset({".heic", ".heif", ".avif"})
_STILLS = PICTURE_SUFFIXES | _UNSUPPORTED_PICTURES
# A URL that ends so is a file, of which every frame is examined. Live streams use the others.
_RECORDINGS = VIDEO_SUFFIXES - {".ts", ".flv", ".h264", ".h265", ".264", ".265", ".hevc"}
# Where cameras and systems keep thumbnails and deleted files.
_CLUTTER = frozenset(
    {"thm", "thmbnl", "thumb", "thumbs", "thumbnail", "thumbnails", "@eadir", "__macosx"}
    | {"$recycle.bin", "system volume information", "lost.dir", "lost+found"}
)
_THUMBNAIL = re.compile(r"(.+)[._-](?:thm|thumb|thumbnail)", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    path: Path
    """As text, it is each of its frames' `source`. For a URL it holds no password."""
    name: Path
    """Its path below the folder that the user named."""
    problem: str | None = None
    address: str | int | None = field(default=None, repr=False)
    """A whole URL, with any password, or a camera's index."""

    @property
    def is_video(self) -> bool:
        return not self.problem and (self.is_live or self.path.suffix.lower() not in _STILLS)

    @property
    def is_live(self) -> bool:
        is_download = str(self.path).startswith("http") and self.path.suffix.lower() in _RECORDINGS
        return self.address is not None and not is_download

    def frames(
        self, *, packets: bool = False, stop: threading.Event | None = None
    ) -> Iterator[Frame]:
        """`packets` is as for `read_video`, and `stop` ends a live source."""
        if self.address is not None and self.is_live:
            from signsight_client.sources.live import read_live

            yield from read_live(self.address, packets=packets, stop=stop)
        elif self.is_video:
            from signsight_client.sources.video import read_video

            yield from read_video(self._place, packets=packets)
        else:
            yield Frame(FrameError(self.problem) if self.problem else self.path, 0, str(self.path))

    def count_frames(self) -> int:
        """An estimate. A live source has no end to count to, and gives 0."""
        if self.is_live or not self.is_video:
            return 0 if self.is_live else 1
        from signsight_client.sources.video import count_frames

        return count_frames(self._place)

    @property
    def _place(self) -> str | Path:
        return self.address if isinstance(self.address, str) else self.path


def find_sources(inputs: Iterable[Path | str], *, ignore: Path | None = None) -> list[Source]:
    """Files as given, and folders' pictures and videos in natural order, except under `ignore`.

    Text may also be a URL, or a camera's index.
    """
    sources = []
    for given in inputs:
        if isinstance(given, str) and (given.isdecimal() or addresses.is_url(given)):
            sources.append(_remote(int(given) if given.isdecimal() else given))
        elif (path := Path(given)).is_dir():
            empty = Source(path, Path(path.name), "the folder holds no pictures or videos")
            sources += _walk(path, ignore and ignore.resolve()) or [empty]
        else:
            problem = None if path.exists() else "no such file or folder"
            sources.append(Source(path, Path(path.name), problem))
    sources = list({(source.path, source.address): source for source in sources}.values())
    if len(sources) > 1 and (live := next((s for s in sources if s.is_live), None)):
        raise SettingError(f"{live.path} never ends, so it must be the only input")
    return sources


def _remote(address: str | int) -> Source:
    shown = addresses.redact(address)
    path, name = addresses.UrlPath(shown), Path(re.sub(r"\W+", "-", shown))
    if isinstance(address, str) and address.partition(":")[0] not in addresses.SCHEMES:
        return Source(path, name, f"a URL must start with one of {', '.join(addresses.SCHEMES)}")
    return Source(path, name, address=address)


def _walk(top: Path, ignore: Path | None) -> list[Source]:
    sources = []

    def unreadable(error: OSError) -> None:
        sources.append(Source(Path(error.filename), Path(), f"cannot be read: {error.strerror}"))

    for folder, subfolders, names in os.walk(top, onerror=unreadable):
        subfolders[:] = [
            name
            for name in subfolders
            if not (name.startswith(".") or name.lower() in _CLUTTER)
            and Path(folder, name).resolve() != ignore
        ]
        paths = [Path(folder, name) for name in names if not name.startswith(".")]
        media = [path for path in paths if path.suffix.lower() in _STILLS | VIDEO_SUFFIXES]
        known = {name for path in media for name in (path.name, path.stem)}
        for path in media:
            original = _THUMBNAIL.fullmatch(path.stem)
            if not (original and original[1] in known):
                sources.append(Source(path, path.relative_to(top)))
    return sorted(sources, key=lambda source: [_natural(part) for part in source.name.parts])


def _natural(name: str) -> list[str | int]:
    """Puts frame2 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
