"""The pictures and videos in a folder, without the clutter that cards and systems add."""

import os
import re
from collections import deque
from collections.abc import Container, Iterator
from pathlib import Path

# Where cameras and systems keep thumbnails and deleted files.
_CLUTTER = frozenset(
    {"thm", "thmbnl", "thumb", "thumbs", "thumbnail", "thumbnails", "@eadir", "__macosx"}
    | {"$recycle.bin", "system volume information", "lost.dir", "lost+found"}
)
_THUMBNAIL = re.compile(r"(.+)[._-](?:thm|thumb|thumbnail)", re.IGNORECASE)


def files_below(top: Path, suffixes: Container[str]) -> list[Path]:
    """In natural order. It includes folders that cannot be listed, and links to lost folders."""
    return sorted(_walk(top, suffixes), key=lambda path: [_natural(part) for part in path.parts])


def _walk(top: Path, suffixes: Container[str]) -> Iterator[Path]:
    """Follows links last, so that each folder is read once, under its own name if it has one."""
    seen, waiting = set(top.resolve().parents), deque([top])
    while waiting:
        if (real := (folder := waiting.popleft()).resolve()) in seen:
            continue
        seen.add(real)
        try:
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        except OSError:
            yield folder
            continue
        media = []
        for path in paths:
            # Unlike Path's methods, these never raise.
            if os.path.isdir(path):  # noqa: PTH112
                if path.name.lower() not in _CLUTTER:
                    waiting.insert(len(waiting) if path.is_symlink() else 0, path)
            elif path.suffix.lower() in suffixes:
                media.append(path)
            elif not path.suffix and not os.path.exists(path):  # noqa: PTH110
                yield path
        known = {name for path in media for name in (path.name, path.stem)}
        for path in media:
            original = _THUMBNAIL.fullmatch(path.stem)
            if not (original and original[1] in known):
                yield path


def _natural(name: str) -> list[str | int]:
    """Puts frame2 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
