"""What a dataset's label files claim, before any picture has been opened."""

from dataclasses import dataclass, field
from pathlib import Path

from signsight_core.detection import Box, Size

FRACTIONS = Size(1, 1)
"""The size on which a format draws if it counts in shares of the picture."""


@dataclass
class Findings:
    """Lines for the user, each starting with a file and, where there is one, a line."""

    faults: list[str] = field(default_factory=list)
    """Damage that cost a box or a picture."""
    notes: list[str] = field(default_factory=list)

    def fault(self, place: str | Path, text: str) -> None:
        self.faults.append(f"{place}: {text}")

    def note(self, place: str | Path, text: str) -> None:
        self.notes.append(f"{place}: {text}")


@dataclass(frozen=True)
class Mark:
    place: str
    name: str | None
    box: Box


@dataclass
class Entry:
    path: Path
    marks: list[Mark] = field(default_factory=list)
    drawn_on: Size | None = None
    """The size that the label file gives the picture."""
    finished: bool = True
    """False if it may show a sign that has no mark."""
    group: str | None = None
    """Set by formats that know their own tracks."""


@dataclass
class Listing:
    format: str
    entries: list[Entry]
    names: list[str] = field(default_factory=list)
    """The classes that the dataset declares, used or not."""
    are_crops: bool = False
    are_backgrounds: bool = False
