"""The one rule for output files: replace only what is empty or SignSight's own, in one step."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from signsight_core.errors import SettingError

_HEAD_BYTES = 64 * 1024
# How each of SignSight's text outputs begins. They carry no mark, so their own fields tell them.
_OWN_TEXT = [
    re.compile(pattern)
    for pattern in (
        rb'\{"source": .*"frame": \d.*"speed_limit": .*"detections": \[',  # --jsonl
        rb'\{"id": .*"camera": .*"first_time": .*"facing": ',  # --events
        rb'\{"type": "FeatureCollection", "features": \[\r?\n'
        rb'(\]\}|\{.*"position": "(vehicle|sign)")',
        rb"(?s)<!doctype html>.{0,4096} \xc2\xb7 SignSight</title>",  # every page
        rb'(?s)\{\s*"format_version": \d+,.{0,4096}"(versions|packages)": \{',  # measurements
    )
]


def is_own_text(path: Path) -> bool:
    """Whether it holds SignSight's JSON lines, events, GeoJSON, HTML or measurements."""
    head = read_head(path)
    return any(pattern.match(head) for pattern in _OWN_TEXT)


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve` before Python 3.13, it does not raise at a loop of links."""
    return Path(os.path.realpath(path))


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def check_output(
    path: Path, *, is_own: Callable[[Path], bool] = is_own_text, new_folders: bool = False
) -> None:
    """Raises SettingError unless `path` may be written. Call it before the work begins.

    A pipe or a device such as /dev/null may. With `new_folders`, its folder need not exist yet.
    """
    check_place(path, new_folders=new_folders)
    if has_content(path) and not is_own(path):
        raise SettingError(
            f"{path} is not an earlier output of this kind from SignSight, so it is not replaced. "
            "Name another file, or remove this one first"
        )


def check_place(path: Path, *, new_folders: bool = False) -> None:
    """Raises SettingError if no file can be written at `path`."""
    if _is_stream(path):
        return
    target = real_path(path)
    folder = next(p for p in target.parents if p.exists()) if new_folders else target.parent
    if not folder.is_dir() or (os.path.lexists(target) and not target.is_file()):
        raise SettingError(f"{path} must be a file in a folder that exists")
    if not all(os.access(place, os.W_OK) for place in (folder, target) if place.exists()):
        raise SettingError(f"{path} cannot be written: it or its folder is read-only")


def check_distinct(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Raises SettingError if two outputs are one file, or an output is also an input."""
    written: dict[object, Path] = {}
    for path in outputs:
        if (key := _identity(path)) in written and not path.is_char_device():
            raise SettingError(f"two outputs would both write {path}")
        written[key] = path
    for path in written.values():
        if outer := next((written[p] for p in real_path(path).parents if p in written), None):
            raise SettingError(f"{outer} cannot be both a file and the folder of {path}")
    for path in inputs if written else ():
        if path.is_file() and (output := written.get(_identity(path))):
            raise SettingError(f"writing {output} would overwrite the input {path}")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a path to write, which takes `path`'s place if the block ends without an error."""
    if _is_stream(path):
        yield path
        return
    target = path.resolve()  # a link stays a link
    partial = target.with_name(f".signsight-{secrets.token_hex(4)}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on no data
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    """An interruption leaves the old file or the new one, never half of either. Text is UTF-8."""
    with whole_file(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "signsight"


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()


def _identity(path: Path) -> object:
    """The file and not its name, which links and case-blind file systems would defeat."""
    if not path.is_file():
        return real_path(path)
    status = path.stat()
    return status.st_dev, status.st_ino
