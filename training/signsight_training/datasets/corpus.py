"""What datasets hold, in one shape whatever their format."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from signsight_core.detection import Box
from signsight_core.errors import SignSightError
from signsight_training.catalogue import LABELS, OTHER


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
    held_out: bool = False
    """Whether it is in the development split."""


@dataclass(frozen=True)
class Face:
    """A user's SVG or PNG of one sign, seen from the front."""

    path: Path
    label: str


@dataclass
class Corpus:
    scenes: list[Picture] = field(default_factory=list)
    crops: list[Picture] = field(default_factory=list)
    """One sign each. Nothing around its box is to be taught."""
    artwork: list[Path] = field(default_factory=list)
    fonts: list[Path] = field(default_factory=list)
    faces: list[Face] = field(default_factory=list)
    unfinished: list[Picture] = field(default_factory=list)
    """Scenes in which any sign may lack a box: unlabelled frames, and those with a bad row.

    They cover no label, and the boxes that they do have are among the crops too.
    """
    renamed: list[str] = field(default_factory=list)
    """Labels of ours whose signs it has under other names. Our drawings would contradict it."""

    def __add__(self, other: "Corpus") -> "Corpus":
        return Corpus(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def split(self, *, held_out: bool) -> "Corpus":
        def side(pictures: list[Picture]) -> list[Picture]:
            return [picture for picture in pictures if picture.held_out == held_out]

        return replace(
            self, scenes=side(self.scenes), crops=side(self.crops), unfinished=side(self.unfinished)
        )

    def labels(self) -> tuple[str, ...]:
        """Those with a box or a face: ours in the catalogue's order, then the rest by name."""
        boxed = {sign.label for picture in self.scenes + self.crops for sign in picture.signs}
        found = {label for label in boxed | {face.label for face in self.faces} if label}
        ours = [label for label in LABELS if label in found]
        return (*ours, *sorted(found - {*LABELS, OTHER}))

    def summary(self) -> str:
        counts = {
            "scenes": len(self.scenes),
            "boxes": sum(len(scene.signs) for scene in self.scenes),
            "crops": len(self.crops),
            "scenes not fully labelled": len(self.unfinished),
            "faces": len(self.faces),
            "drawings": len(self.artwork),
            "typefaces": len(self.fonts),
        }
        return ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
