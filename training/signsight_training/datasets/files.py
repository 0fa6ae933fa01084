"""Finds a dataset's files, and which of them belong together."""

import json
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import unquote

from signsight_core.media.pictures import PICTURE_SUFFIXES

# Those that cannot be decoded are listed too, so that the check names them.
_PICTURES = PICTURE_SUFFIXES | {".avif", ".dng", ".gif", ".heic", ".heif", ".jfif", ".jp2"}
_KINDS_OF_FILE = {"images", "image", "img", "imgs", "jpegimages", "labels", "label", "annotations"}
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


class Files:
    """Everything under a folder, less what file managers and archivers hide there."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths: list[Path] = []
        visited = set()
        for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
            if (real := os.path.realpath(parent)) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(filter(_is_visible, folders))
            self._paths += [Path(parent, name) for name in names if _is_visible(name)]
        self._paths.sort()
        self.pictures = self.ending(*_PICTURES)

    def ending(self, *suffixes: str) -> list[Path]:
        return [path for path in self._paths if path.suffix.lower() in suffixes]

    def subfolders(self, path: Path) -> list[str]:
        """The folders above a file that say more than `images` or `train` does."""
        parts = path.parent.relative_to(self.folder).parts
        return [part for part in parts if part.lower() not in _KINDS_OF_FILE | _SPLITS]


def pair_up(pictures: Collection[Path], label_files: Collection[Path]) -> dict[Path, Path]:
    """Each picture's label file: at the same place in a parallel tree, or its only namesake."""

    def address(path: Path) -> tuple[str, ...]:
        folders = path.absolute().parent.parts
        return (*(part for part in folders if part.lower() not in _KINDS_OF_FILE), path.stem)

    def plain_address(path: Path) -> tuple[str, ...]:
        return tuple(map(plain_name, address(path)))

    by_address = {address(path): path for path in label_files}
    # Another spelling counts only for a file that no picture has claimed by its exact name.
    claimed = {address(picture) for picture in pictures}
    unclaimed = [path for path in label_files if address(path) not in claimed]
    respelt = {plain_address(path): path for path in unclaimed}
    pictures_named, files_named = by_stem(pictures), by_stem(label_files)
    pairs = {}
    for picture in pictures:
        stem = plain_name(picture.stem)
        namesakes = files_named.get(stem) or files_named.get(plain_name(picture.name), [])
        if address(picture) in by_address:
            pairs[picture] = by_address[address(picture)]
        elif plain_address(picture) in respelt:
            pairs[picture] = respelt[plain_address(picture)]
        elif len(namesakes) == len(pictures_named[stem]) == 1:
            pairs[picture] = namesakes[0]
    return pairs


def plain_name(name: str) -> str:
    """Labelling tools URL-encode names, and macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", unquote(name))


def by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Keyed by the `plain_name` of each stem."""
    named = defaultdict(list)
    for path in paths:
        named[plain_name(path.stem)].append(path)
    return dict(named)


def numbered_lines(path: Path) -> list[tuple[str, str]]:
    """Each line that is not blank, after its place as `file:line`."""
    encoding = json.detect_encoding(path.read_bytes())  # UTF-8 or UTF-16, with a BOM or without
    lines = path.read_text(encoding, errors="replace").split("\n")
    return [(f"{path}:{n}", line.strip()) for n, line in enumerate(lines, 1) if line.strip()]


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _raise(error: OSError) -> None:
    raise error
