"""Turns the paths that a user names into frames."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from signsight_client.frames import Frame
from signsight_models.decoding import PICTURE_SUFFIXES
from signsight_models.errors import FrameError

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"}
    | {".wmv", ".asf", ".flv", ".3gp", ".h264", ".h265", ".264", ".265", ".hevc"}
)
# Pictures that cannot be decoded. They are taken in, so that they are refused and not overlooked.
_UNSUPPORTED_PICTURES = frozenset({".heic", ".heif", ".avif"})
_STILLS = PICTURE_SUFFIXES | _UNSUPPORTED_PICTURES


@dataclass(frozen=True)
class Source:
    path: Path
    name: Path
    """Its path below the folder that the user named."""
    problem: str | None = None

    @property
    def is_video(self) -> bool:
        return self.problem is None and self.path.suffix.lower() not in _STILLS

    def frames(self) -> Iterator[Frame]:
        if self.is_video:
            from signsight_client.video import read_video

            yield from read_video(self.path)
        else:
            yield Frame(FrameError(self.problem) if self.problem else self.path, 0, str(self.path))

    def count_frames(self) -> int:
        if not self.is_video:
            return 1
        from signsight_client.video import count_frames

        return count_frames(self.path)


def find_sources(paths: Iterable[Path], *, ignore: Path | None = None) -> list[Source]:
    """Files as given, and folders' pictures and videos in natural order, except under `ignore`."""
    sources = []
    for path in paths:
        if path.is_dir():
            empty = Source(path, Path(path.name), "the folder holds no pictures or videos")
            sources += _walk(path, ignore and ignore.resolve()) or [empty]
        else:
            problem = None if path.exists() else "no such file or folder"
            sources.append(Source(path, Path(path.name), problem))
    return list({source.path: source for source in sources}.values())


def _walk(top: Path, ignore: Path | None) -> list[Source]:
    sources = []

    def unreadable(error: OSError) -> None:
        sources.append(Source(Path(error.filename), Path(), f"cannot be read: {error.strerror}"))

    for folder, subfolders, names in os.walk(top, onerror=unreadable):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith(".") and Path(folder, name).resolve() != ignore
        ]
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
            if path.suffix.lower() in _STILLS | VIDEO_SUFFIXES:
                sources.append(Source(path, path.relative_to(top)))
    return sorted(sources, key=lambda source: [_natural(part) for part in source.name.parts])


def _natural(name: str) -> list[str | int]:
    """Puts frame2 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
