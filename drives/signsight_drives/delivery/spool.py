"""Events that have yet to be delivered, in an SQLite file that several processes may share."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from signsight_core.errors import SignSightError

_BUSY_SECONDS = 30
_SCHEMA = """
PRAGMA auto_vacuum = FULL;  -- so that the file's size is that of what it holds
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    failures INTEGER NOT NULL DEFAULT 0,
    refusal TEXT,  -- why it was set aside
    line TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS turns ON events (refusal, failures);
COMMIT;
"""


class SpoolError(SignSightError):
    """The disk is full, or the file cannot be written or is damaged."""


class Entry(NamedTuple):
    number: int
    failures: int
    line: str


class Backlog(NamedTuple):
    waiting: int
    set_aside: int


class Spool:
    """Any thread may use it. A change is on the disk when its method returns."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self.path, self._max_bytes, self._lock = path, max_bytes, threading.Lock()
        with self._using():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)  # events say where a vehicle has been
            self._database = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._database.executescript(_SCHEMA)

    def add(self, lines: Iterable[str]) -> int:
        """Returns how many waiting events were dropped to make room."""
        with self._using(), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            database.executemany("INSERT INTO events (line) VALUES (?)", zip(lines))
            dropped = 0
            while self._size() > self._max_bytes:
                # Those that were set aside go first, and then the oldest.
                if not self._drop_one("refusal IS NOT NULL"):
                    if not self._drop_one("TRUE ORDER BY number"):
                        break
                    dropped += 1
            return dropped

    def next(self) -> Entry | None:
        """The oldest of those that have failed least often."""
        rows = self._run(
            "SELECT number, failures, line FROM events WHERE refusal IS NULL "
            "ORDER BY failures, number LIMIT 1"
        )
        return Entry(*rows[0]) if rows else None

    def remove(self, entry: Entry) -> None:
        self._run("DELETE FROM events WHERE number = ?", entry.number)

    def postpone(self, entry: Entry) -> None:
        self._run("UPDATE events SET failures = failures + 1 WHERE number = ?", entry.number)

    def set_aside(self, entry: Entry, refusal: str) -> None:
        self._run("UPDATE events SET refusal = ? WHERE number = ?", refusal, entry.number)

    def restore(self) -> None:
        """Puts those that were set aside back in line."""
        self._run("UPDATE events SET refusal = NULL, failures = 0 WHERE refusal IS NOT NULL")

    def backlog(self) -> Backlog:
        ((total, set_aside),) = self._run("SELECT count(*), count(refusal) FROM events")
        return Backlog(total - set_aside, set_aside)

    def close(self) -> None:
        with self._using():
            self._database.close()

    def _size(self) -> int:
        query = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(self._database.execute(query).fetchall()[0][0])

    def _drop_one(self, among: str) -> bool:
        query = (
            f"DELETE FROM events WHERE number = (SELECT number FROM events WHERE {among} LIMIT 1)"
        )
        return self._database.execute(query).rowcount > 0

    def _run(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._using():
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                raise SpoolError(f"cannot use the spool {self.path}: {error}") from error
