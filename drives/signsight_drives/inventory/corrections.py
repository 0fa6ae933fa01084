"""What a person decides about a sign. It is kept apart from the sightings, and outlives them."""

import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from signsight_core.detection import Box
from signsight_core.errors import SignSightError
from signsight_core.text import printable
from signsight_drives.inventory.geopackage import Database, insert
from signsight_drives.inventory.history import History, correct_limits, refresh

Verdict = Literal["confirm", "reject", "relabel", "undo"]

_LONGEST_LABEL = 80


class CorrectionError(SignSightError):
    """Its message is for the person who is reviewing."""


class Example(NamedTuple):
    sign: int
    sighting: int
    label: str | None
    """None if the sign was rejected."""
    crop: bytes
    box: Box
    """Where the sign lies in the crop."""


def correct(
    database: Database, sign: int, verdict: Verdict, *, label: str = "", seen: int | None = None
) -> None:
    """`label` is for `relabel`. `seen` is the newest sighting that the person was shown."""
    history = History.of(database, sign)
    if not history.stored:
        raise CorrectionError("This sign is no longer in the inventory")
    newest, latest = max(stored.fid for stored in history.stored), history.visits()[-1]
    if seen not in (None, newest):
        raise CorrectionError("A drive past this sign has just been added. Look at it again")
    shown = history.label(latest)
    corrected = _checked(label) if verdict == "relabel" else shown
    reads = {s.sighting.label for s in history.stored if history.label(s.sighting) == shown}
    database.execute(
        "DELETE FROM corrections WHERE sign = ? AND (label IS NULL OR label = ?)", (sign, shown)
    )
    for read in sorted(reads) if verdict != "undo" else ():
        row = {"sign": sign, "read_as": read, "last_sighting": newest}
        insert(database, "corrections", row | {"label": None if verdict == "reject" else corrected})
    refresh(database, sign)
    correct_limits(database, sign)


def examples(database: Database) -> Iterator[Example]:
    """The crops that corrections speak of. Those from later drives have not been looked at."""
    rows = database.execute(
        "SELECT c.sign, s.fid, c.label, s.crop, s.crop_box FROM corrections c JOIN sightings s "
        "ON s.sign = c.sign AND s.label = c.read_as AND s.fid <= c.last_sighting "
        "WHERE s.crop_box NOT NULL ORDER BY c.sign"
    )
    for sign, sighting, label, crop, box in rows:
        yield Example(sign, sighting, label, crop, tuple(json.loads(box)))


def misread_spans(database: Database) -> dict[int, list[tuple[float, float]]]:
    """For each video of a reviewed sign, the seconds in which a misread sign is in view."""
    spans: dict[int, list[tuple[float, float]]] = {}
    for file, first, last, is_misread in database.execute(
        "SELECT file, first_time, last_time, c.label IS NOT s.label FROM corrections c "
        "JOIN sightings s ON s.sign = c.sign AND s.label = c.read_as WHERE last_time NOT NULL"
    ):
        spans.setdefault(file, []).extend([(first, last)] if is_misread else [])
    return spans


def _checked(label: str) -> str:
    label = label.strip()
    if not 0 < len(label) <= _LONGEST_LABEL or printable(label) != label or "," in label:
        raise CorrectionError(f"A label is 1 to {_LONGEST_LABEL} characters, with no comma")
    return label
