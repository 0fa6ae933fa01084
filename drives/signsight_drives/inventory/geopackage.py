"""The inventory's file. Every change is one SQLite transaction, so no failure leaves half of it."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

from signsight_core.errors import SettingError, SignSightError
from signsight_core.files import check_place, has_content, read_head
from signsight_drives.gps.route import Position
from signsight_drives.inventory.shapes import bounds_of, points_of, surroundings

FORMAT_VERSION = 1

Database: TypeAlias = sqlite3.Connection

_SQLITE = b"SQLite format 3\0"
_APPLICATION_ID = int.from_bytes(b"GPKG")
_GEOPACKAGE_VERSION = 10300
_LAYERS = ("signs", "sightings", "roads", "limits")
_LOCK_SECONDS = 60  # how long to wait for another job, or for QGIS


class InventoryError(SignSightError):
    """An inventory cannot be read or written."""


def check_writable(path: Path) -> None:
    """Raises SettingError unless drives can be added at `path`. It creates nothing."""
    if path.suffix.lower() != ".gpkg":
        raise SettingError(f"an inventory's name must end in .gpkg, unlike {path}")
    check_place(path)
    if has_content(path):
        with _connection(path) as database:
            _is_set_up(database, path)


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """Sees the file as it was at one moment."""
    with _connection(path) as database:
        database.execute("BEGIN")
        if not _is_set_up(database, path):
            raise SettingError(f"{path} is empty: add drives to it with `detect --inventory`")
        yield database


@contextmanager
def writing(path: Path, *, create: bool = False) -> Iterator[Database]:
    """Stores all of the block's changes, or none of them."""
    with _connection(path, create=create) as database:
        database.execute("BEGIN IMMEDIATE")
        if not _is_set_up(database, path):
            _set_up(database)
        yield database
        if database.total_changes:
            database.execute(
                "UPDATE gpkg_contents SET last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now'), "
                # QGIS may have noted an extent. Without one, it asks the R-tree.
                "min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL "
                f"WHERE table_name IN {_LAYERS}"
            )
        database.commit()


def is_set_up(path: Path) -> bool:
    """False for a missing file, and for what a kill leaves of one that was being created."""
    if not has_content(path):
        return False
    with _connection(path) as database:
        return _is_set_up(database, path)


def insert(database: Database, table: str, row: Mapping[str, object]) -> int:
    """Returns the new row's `fid`."""
    values = ", ".join(f":{column}" for column in row)
    cursor = database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({values})", row)
    return cursor.lastrowid or 0


def nearby(
    database: Database, layer: str, columns: str, points: Sequence[Position], metres: float
) -> Iterator[sqlite3.Row]:
    """A layer's features that may lie within `metres` of the points."""
    for west, east, south, north in surroundings(points, metres):
        yield from database.execute(
            f"SELECT {columns} FROM rtree_{layer}_geom CROSS JOIN {layer} ON fid = id "
            "WHERE maxx >= ? AND minx <= ? AND maxy >= ? AND miny <= ?",
            (west, east, south, north),
        ).fetchall()


def utc_text(time: float | None) -> str | None:
    """POSIX seconds as a GeoPackage DATETIME, which sorts as text."""
    if time is None:
        return None
    moment = datetime.fromtimestamp(time, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@contextmanager
def _connection(path: Path, *, create: bool = False) -> Iterator[Database]:
    if not (create or path.is_file()):
        raise SettingError(f"{path}: no such inventory. Make one with `detect --inventory`")
    # Even a reader opens it for writing if it may, to roll back what a killed job left.
    address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(
            sqlite3.connect(address, _LOCK_SECONDS, isolation_level=None, uri=True)
        ) as database:
            database.row_factory = sqlite3.Row
            # The spatial index's triggers call these.
            database.create_function("ST_IsEmpty", 1, lambda blob: not points_of(blob))
            for index, name in enumerate(("MinX", "MaxX", "MinY", "MaxY")):
                database.create_function(f"ST_{name}", 1, partial(_edge, index))
            yield database
    except sqlite3.Error as error:
        if has_content(path) and not read_head(path).startswith(_SQLITE):
            raise _foreign(path) from error
        raise InventoryError(f"{path}: {error}. It keeps what it held before") from error


def _edge(index: int, blob: bytes) -> float:
    return bounds_of(points_of(blob))[index]


def _is_set_up(database: Database, path: Path) -> bool:
    """Raises SettingError for any other database, and for a later format."""
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if not tables:
        if path.stat().st_size == 1:  # SQLite takes any file of one byte for an empty one
            raise _foreign(path)
        return False
    if "signsight" not in tables:
        raise _foreign(path)
    (version,) = database.execute("SELECT max(format_version) FROM signsight").fetchone()
    if version != FORMAT_VERSION:
        raise SettingError(
            f"{path} has format {version}, and this SignSight reads format {FORMAT_VERSION}: "
            "upgrade SignSight"
        )
    return True


def _foreign(path: Path) -> SettingError:
    return SettingError(f"{path} is not a SignSight inventory, so it is left as it is")


def _set_up(database: Database) -> None:
    schema, spatial_index = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("schema.sql", "spatial_index.sql")
    )
    edges = ", ".join(f"ST_{name}(NEW.geom)" for name in ("MinX", "MaxX", "MinY", "MaxY"))
    for layer in _LAYERS:
        schema += "\n" + spatial_index.format(
            layer=layer,
            has_shape="(NEW.geom NOT NULL AND NOT ST_IsEmpty(NEW.geom))",
            index=f"INSERT OR REPLACE INTO rtree_{layer}_geom VALUES (NEW.fid, {edges})",
        )
    for statement in schema.split(";\n\n"):  # `executescript` would commit first
        database.execute(statement)
    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {_GEOPACKAGE_VERSION}")
    insert(database, "signsight", {"format_version": FORMAT_VERSION})
