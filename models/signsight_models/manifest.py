"""`model.json`: what a model folder holds and how to use it."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from signsight_core.errors import ModelError
from signsight_core.files import write_whole
from signsight_core.selection import ALL_SIGNS, widened

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parent / "default_model"
MANIFEST_NAME = "model.json"
CASCADE = "cascade"

Precision = Literal["int8", "fp16", "float"]
STORED_PRECISIONS: tuple[Precision, ...] = ("int8", "float")
"""FP16 is derived from the float file when a model is loaded."""
NetworkName = Literal["finder", "reader"]

_Weight = Annotated[float, Meta(ge=-20, le=20)]
_Labels = Annotated[tuple[Annotated[str, Meta(min_length=1)], ...], Meta(min_length=1)]


class Calibration(NamedTuple):
    """A score's log-odds are the sum of these, each times its part of `cascade.evidence`."""

    reader: _Weight
    finder: _Weight
    offset: _Weight


@dataclass(frozen=True)
class ReaderSpec:
    side: Annotated[int, Meta(ge=1, le=1024)]
    """Crops are stretched to a square of this many pixels."""
    margin: Annotated[float, Meta(ge=0, le=2)]
    """The share of a box's size that its crop adds on every side."""
    candidate_score: Annotated[float, Meta(gt=0, le=1)]
    """The finder's score from which a box is worth reading."""
    calibration: Calibration


@dataclass(frozen=True)
class Manifest:
    name: str
    architecture: str
    labels: _Labels
    """In the order of the network's classes."""
    default_signs: _Labels
    """The labels that are reported unless the caller names others."""
    long_side: Annotated[int, Meta(ge=32, le=8192)]
    """The finder sees frames scaled to this many pixels on their longer side."""
    min_score: Annotated[float, Meta(ge=0, le=1)]
    smallest_box: Annotated[float, Meta(ge=0)]
    """Boxes under this many source pixels on their longer side are too small to name."""
    reader: ReaderSpec | None
    """None for a one-stage model, whose finder names the signs itself."""
    credits: tuple[str, ...] = ()
    accuracy: dict[str, Any] = field(default_factory=dict)

    @property
    def networks(self) -> tuple[NetworkName, ...]:
        return ("finder", "reader") if self.reader else ("finder",)

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        """Raises ModelError, naming the field, unless the description agrees with itself."""
        path = folder / MANIFEST_NAME
        try:
            stored = msgspec.convert(json.loads(path.read_bytes()), dict[str, Any])
            _require_version(stored.pop("format_version", None))
            if unknown := stored.keys() - {each.name for each in fields(cls)}:
                raise ValueError(f"there is no field named {min(unknown)!r}")
            manifest = msgspec.convert(stored, cls)
            manifest._require_consistent()
        except OSError as error:
            raise ModelError(f"{folder} is not a model folder: {path}: {error.strerror}") from error
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise ModelError(f"{path} is not a model description: {error}") from error
        return replace(manifest, default_signs=widened(manifest.default_signs, manifest.labels))

    def save(self, folder: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        text = json.dumps(stored, indent=2, ensure_ascii=False) + "\n"
        # The name and credits come from folders' names, which need not be Unicode.
        write_whole(folder / MANIFEST_NAME, text.encode(errors="replace"))

    def _require_consistent(self) -> None:
        if stale := set(self.default_signs) - {ALL_SIGNS, *self.labels}:
            raise ValueError(f"default_signs names {min(stale)!r}, which is not among the labels")
        if (self.architecture == CASCADE) != (self.reader is not None):
            raise ValueError(f"a reader belongs to the architecture {CASCADE!r}, and to no other")
        # Ultralytics lets two classes share a name. A reader would split its odds between them.
        ((commonest, count),) = Counter(self.labels).most_common(1)
        if self.reader and count > 1:
            raise ValueError(f"labels lists {commonest!r} {count} times")


def _require_version(version: object) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"format version {version} needs a newer SignSight; "
            f"this one reads version {FORMAT_VERSION}"
        )
    if version != FORMAT_VERSION:
        raise ValueError(f"format_version must be {FORMAT_VERSION}")


def onnx_path(folder: Path, network: NetworkName, precision: Precision) -> Path:
    return folder / f"{network}.{precision if precision in STORED_PRECISIONS else 'float'}.onnx"
