"""Turns the paths, URLs and cameras that a user names into frames."""

import os
import re
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from PIL import ImageSequence
from PIL.ImageFile import ImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from signsight_client.sources import addresses
from signsight_client.sources.folders import files_below
from signsight_core.errors import FrameError, SettingError
from signsight_core.files import real_path
from signsight_core.frames import Frame
from signsight_core.media.pictures import PICTURE_SUFFIXES

Input: TypeAlias = str | os.PathLike[str] | int
"""A file, a folder, a URL or a camera's index."""

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"}
    | {".wmv", ".asf", ".flv", ".3gp", ".h264", ".h265", ".264", ".265", ".hevc"}
)
# Pictures that cannot be decoded. They are taken in, so that they are refused and not overlooked.
_UNSUPPORTED_PICTURES = frozenset({".heic", ".heif", ".avif"})
_STILLS = PICTURE_SUFFIXES | _UNSUPPORTED_PICTURES
# A URL that ends so is a file, of which every frame is examined. Live streams use the others.
_RECORDINGS = VIDEO_SUFFIXES - {".ts", ".flv", ".h264", ".h265", ".264", ".265", ".hevc"}
_PAGED: dict[str, type[ImageFile]] = {
    ".tif": TiffImageFile,
    ".tiff": TiffImageFile,
    ".png": PngImageFile,
    ".webp": WebPImageFile,
}
_SUBFILE_TAG, _REDUCED = 254, 1  # a TIFF page that is only a preview of another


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
        if self.address is None:
            return False
        bare = addresses.redact(self.address)
        return not (bare.startswith("http") and Path(bare).suffix.lower() in _RECORDINGS)

    @property
    def top(self) -> Path:
        """The folder that the user named, or that of a file which was named itself."""
        return self.path.parents[len(self.name.parts) - 1]

    def was_found_in(self, real_folder: Path) -> bool:
        """Whether it lies in that folder, and is an input only as part of one above."""
        if self.problem or self.address is not None:
            return False
        is_inside = real_folder in real_path(self.path).parents
        return is_inside and not real_path(self.top).is_relative_to(real_folder)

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
        elif self.problem:
            yield Frame(FrameError(self.problem), 0, str(self.path))
        else:
            yield Frame(self.path, 0, str(self.path))
            if (pages := _count_pages(self.path)) > 1:
                problem = FrameError(f"only the first of its {pages} pages or frames was examined")
                yield Frame(problem, 0, str(self.path))

    def count_frames(self) -> int:
        """An estimate. A live source has no end to count to, and gives 0."""
        if self.is_live:
            return 0
        if not self.is_video or not (self.address or self.path.is_file()):  # a pipe reads once
            return 1
        from signsight_client.sources.video import count_frames

        return count_frames(self._place)

    @property
    def _place(self) -> str | Path:
        return self.address if isinstance(self.address, str) else self.path


def find_sources(inputs: Iterable[Input]) -> list[Source]:
    """Files as given, and folders' pictures and videos in natural order."""
    sources = []
    for given in inputs:
        if isinstance(given, int) or (isinstance(given, str) and addresses.is_url(given)):
            sources.append(_remote(given))
        elif isinstance(given, str) and given.isdecimal() and not os.path.lexists(given):
            sources.append(_remote(int(given)))
        elif given == "":  # as a path, an unset shell variable would be the whole current folder
            raise SettingError("an input's name is empty")
        elif os.path.isdir(top := Path(given)):  # noqa: PTH112, since Path's own may raise
            paths = files_below(top, _STILLS | VIDEO_SUFFIXES)
            empty = Source(top, Path(top.name), "the folder holds no pictures or videos")
            sources += [Source(p, p.relative_to(top), _problem(p)) for p in paths] or [empty]
        else:
            sources.append(Source(top, Path(top.name), _problem(top)))
    sources = list({(s.path.absolute(), s.address): s for s in sources}.values())
    if len(sources) > 1 and (live := next((s for s in sources if s.is_live), None)):
        raise SettingError(f"{live.path} never ends, so it must be the only input")
    return sources


def _remote(address: str | int) -> Source:
    shown = addresses.source_name(address)
    path, name = addresses.UrlPath(shown), Path(re.sub(r"\W+", "-", shown))
    if isinstance(address, str) and address.partition(":")[0] not in addresses.SCHEMES:
        return Source(path, name, f"a URL must start with one of {', '.join(addresses.SCHEMES)}")
    return Source(path, name, address=address)


def _problem(path: Path) -> str | None:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return "no such file or folder"
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if stat.S_ISDIR(mode):
        return "cannot be read: the folder cannot be listed"
    # A pipe such as /dev/stdin is meant. One that is named like footage would wait for ever.
    if not stat.S_ISREG(mode) and path.suffix.lower() in _STILLS | VIDEO_SUFFIXES:
        return "not a file, but a pipe or a device"
    return None


def _count_pages(path: Path) -> int:
    """A TIFF's, or an animation's frames. Damage is left for its decoder to name."""
    if kind := _PAGED.get(path.suffix.lower()):
        with suppress(Exception), kind(path) as image:
            if not isinstance(image, TiffImageFile):
                return int(getattr(image, "n_frames", 1))
            pages = ImageSequence.Iterator(image)
            return sum(not image.tag_v2.get(_SUBFILE_TAG, 0) & _REDUCED for _ in pages)
    return 1
