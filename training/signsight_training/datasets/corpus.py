"""What datasets hold, in one shape whatever their format."""

import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from signsight_models.decoding import PICTURE_SUFFIXES
from signsight_models.detection import Box
from signsight_models.errors import SignSightError

_DEVELOPMENT_ONE_IN = 8


class DatasetError(SignSightError):
    """A dataset cannot be read. The message names the file, and the line where there is one."""


@dataclass(frozen=True)
class Sign:
    box: Box
    label: str | None
    """None for a sign that the dataset boxes but does not name exactly."""


@dataclass(frozen=True)
class Picture:
    path: Path
    signs: tuple[Sign, ...]
    group: str | None
    """Its drive or track. Neighbouring frames share one; None if it is not known."""
    covers: frozenset[str]
    """The labels that its dataset always boxes. Other signs may stand in it unlabelled."""

    @property
    def held_out(self) -> bool:
        """Whether it is in the development split. A hash keeps the split as data is added."""
        return self.group is not None and zlib.crc32(self.group.encode()) % _DEVELOPMENT_ONE_IN == 0


@dataclass
class Corpus:
    scenes: list[Picture] = field(default_factory=list)
    crops: list[Picture] = field(default_factory=list)
    """Close pictures of one sign each."""
    artwork: list[Path] = field(default_factory=list)
    fonts: list[Path] = field(default_factory=list)

    def __add__(self, other: "Corpus") -> "Corpus":
        return Corpus(
            self.scenes + other.scenes,
            self.crops + other.crops,
            self.artwork + other.artwork,
            self.fonts + other.fonts,
        )

    def split(self, *, held_out: bool) -> "Corpus":
        return replace(
            self,
            scenes=[scene for scene in self.scenes if scene.held_out == held_out],
            crops=[crop for crop in self.crops if crop.held_out == held_out],
        )

    def summary(self) -> str:
        counts = {
            "scenes": len(self.scenes),
            "boxes": sum(len(scene.signs) for scene in self.scenes),
            "crops": len(self.crops),
            "drawings": len(self.artwork),
            "typefaces": len(self.fonts),
        }
        return ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)


def files_under(folder: Path, suffixes: frozenset[str] = PICTURE_SUFFIXES) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes and not path.name.startswith(".")
    )


def numbered_lines(path: Path) -> list[tuple[str, str]]:
    """Each line that is not blank, after its place as `file:line`."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [(f"{path}:{n}", line.strip()) for n, line in enumerate(lines, 1) if line.strip()]
