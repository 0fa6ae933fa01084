"""The value types that every package shares."""

from dataclasses import dataclass, field
from os import PathLike
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
"""An upright RGB picture, shaped (height, width, 3), or a stack of them."""

PictureLike: TypeAlias = Pixels | bytes | str | PathLike[str]
"""Pixels, a picture file's bytes, or its path."""

Floats: TypeAlias = NDArray[np.float32]

Box: TypeAlias = tuple[float, float, float, float]
"""(x1, y1, x2, y2) in pixels of the upright frame. (0, 0) is the first pixel's outer corner."""


class Size(NamedTuple):
    width: int
    height: int


class Visibility(NamedTuple):
    """What a frame shows of its camera's health."""

    lit: float
    """The share of it that is not nearly black."""
    sharpness: float
    """Its fine edges' strength over its coarse ones'. Near 0 if it is blurred or featureless."""
    levels: tuple[float, ...]
    """The mean brightness, from 0 to 255, of some of its lines. They change as the picture does."""


@dataclass(frozen=True, slots=True)
class Detection:
    """One sign in one frame."""

    label: str
    score: float
    box: Box
    crop: bytes | None = field(default=None, repr=False)
    """The sign as a JPEG, where crops were asked for."""
    track_id: int | None = None
    """The same in every frame that shows this sign, where a client has tracked it."""
    class_id: int | None = field(default=None, compare=False)
    """The label's index in the model's `labels`."""

    def to_record(self) -> dict[str, object]:
        """As `--jsonl` and HTTP write it."""
        return {
            "label": self.label,
            "score": round(self.score, 3),
            "box": [round(edge, 1) for edge in self.box],
            "track_id": self.track_id,
        }
