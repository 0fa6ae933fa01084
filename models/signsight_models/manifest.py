"""`model.json`: what a model folder holds and how to use it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from signsight_core.errors import ModelError

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parent / "default_model"
MANIFEST_NAME = "model.json"

Precision = Literal["int8", "fp16", "float"]
STORED_PRECISIONS: tuple[Precision, ...] = ("int8", "float")
"""FP16 is derived from the float file when a model is loaded."""
NetworkName = Literal["finder", "reader"]


class Calibration(NamedTuple):
    """A score's log-odds are the sum of these, each times its part of `cascade.evidence`."""

    reader: float
    finder: float
    offset: float


@dataclass(frozen=True)
class ReaderSpec:
    side: int
    """Crops are stretched to a square of this many pixels."""
    margin: float
    """The share of a box's size that its crop adds on every side."""
    candidate_score: float
    """The finder's score from which a box is worth reading."""
    calibration: Calibration


@dataclass(frozen=True)
class Manifest:
    name: str
    architecture: str
    labels: tuple[str, ...]
    default_signs: tuple[str, ...]
    long_side: int
    """The finder sees frames scaled to this many pixels on their longer side."""
    min_score: float
    smallest_box: float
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
        path = folder / MANIFEST_NAME
        try:
            stored = json.loads(path.read_bytes())
            version = stored.pop("format_version")
            if version != FORMAT_VERSION:
                raise ModelError(
                    f"{path}: format version {version} needs a newer SignSight; "
                    f"this one reads version {FORMAT_VERSION}"
                )
            if reader := stored.pop("reader"):
                reader["calibration"] = Calibration(*reader["calibration"])
            values: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value
                for key, value in stored.items()
            }
            return cls(reader=reader and ReaderSpec(**reader), **values)
        except OSError as error:
            raise ModelError(f"{folder} is not a model folder: {path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{path} is not a model description: {error!r}") from error

    def save(self, folder: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, **asdict(self)}
        text = json.dumps(stored, indent=2, ensure_ascii=False)
        (folder / MANIFEST_NAME).write_text(text + "\n", encoding="utf-8")


def onnx_path(folder: Path, network: NetworkName, precision: Precision) -> Path:
    return folder / f"{network}.{precision if precision in STORED_PRECISIONS else 'float'}.onnx"
