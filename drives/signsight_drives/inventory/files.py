"""Which footage an inventory holds, and where it lies now."""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import url2pathname

from signsight_core.errors import SettingError
from signsight_core.text import printable
from signsight_drives.clips import Clip
from signsight_drives.fingerprints import fingerprint_of
from signsight_drives.inventory.geopackage import Database
from signsight_drives.inventory.merging import remove_file, uri_of
from signsight_drives.inventory.surveyor import path_of


def whole_clips(database: Database, clips: Iterable[Clip]) -> set[Clip]:
    """Those that have been added to their last frame."""
    query = "SELECT 1 FROM files WHERE fingerprint = ? AND is_whole"
    on_disk = filter(path_of, clips)
    return {clip for clip in on_disk if database.execute(query, (clip.fingerprint,)).fetchone()}


def note_moves(database: Database, clips: Iterable[Clip]) -> None:
    """Points to these copies of any footage that is no longer where it was."""
    for clip in clips:
        query = "SELECT fid, uri FROM files WHERE fingerprint = ?"
        file, uri = database.execute(query, (clip.fingerprint,)).fetchone()
        path = path_of(clip)
        if path and path.is_file() and uri != uri_of(path) and not footage_path(database, file):
            database.execute(
                "UPDATE files SET uri = ?, name = ? WHERE fid = ?",
                (uri_of(path), printable(clip.source), file),
            )


def footage_path(database: Database, file: int) -> Path | None:
    """None unless the footage that was added is still there. Dashcams reuse their names."""
    row = database.execute("SELECT uri, fingerprint FROM files WHERE fid = ?", (file,)).fetchone()
    if not (row and row["uri"]):
        return None
    path = _path(row["uri"])
    is_same = os.path.isfile(path) and fingerprint_of([path]) == row["fingerprint"]  # noqa: PTH113
    return path if is_same else None


def forget(database: Database, footage: Path) -> int:
    """Takes out a file, or all in a folder, by content and not by name. Returns how many."""
    files: set[int] = set()
    for path in filter(Path.is_file, (footage, *footage.rglob("*"))):
        query = "SELECT fid FROM files WHERE fingerprint = ?"
        files.update(fid for (fid,) in database.execute(query, (fingerprint_of([path]),)))
    if not files:
        raise SettingError(f"{footage} holds no footage that is in the inventory")
    for file in files:
        remove_file(database, file)
    return len(files)


def _path(uri: str) -> Path:
    address = urlsplit(uri).path
    if os.name == "nt":
        return Path(url2pathname(address))
    return Path(os.fsdecode(unquote_to_bytes(address)))
