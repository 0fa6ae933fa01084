"""Real signs: as boxes in their surroundings, and cut out to be pasted elsewhere."""

from dataclasses import dataclass

import numpy as np

from signsight_core.catalogue import Outline
from signsight_core.detection import Box, Pixels
from signsight_core.labels import limit_on
from signsight_core.media.resampling import cut_crop
from signsight_training.catalogue import LABELS, outline_of
from signsight_training.synthesis.sprite import Sprite

_SMALLEST_TO_CUT_OUT = 22


@dataclass(frozen=True)
class Photo:
    """A box in a real picture, with its surroundings."""

    pixels: Pixels
    box: Box
    label: str

    @classmethod
    def around(cls, picture: Pixels, box: Box, label: str) -> "Photo":
        x1, y1, x2, y2 = box
        reach = max(x2 - x1, y2 - y1) * 0.5
        left, top = max(0, int(x1 - reach)), max(0, int(y1 - reach))
        pixels = picture[top : int(y2 + reach) + 1, left : int(x2 + reach) + 1].copy()
        return cls(pixels, (x1 - left, y1 - top, x2 - left, y2 - top), label)

    @property
    def sides(self) -> tuple[float, float]:
        x1, y1, x2, y2 = self.box
        return x2 - x1, y2 - y1

    def cut_out(self) -> Sprite | None:
        """None unless its outline is sure."""
        # A box that is the whole picture only says that the sign is somewhere inside.
        is_exact = min(self.box[:2]) > 0
        if self.label not in LABELS or not is_exact or min(self.sides) < _SMALLEST_TO_CUT_OUT:
            return None
        outline = self._outline()
        return Sprite.cut_out(self.pixels, self.box, outline, self.label) if outline else None

    def _outline(self) -> Outline | None:
        """One label has several shapes: an American limit is a plate, and its warning a diamond."""
        usual, (width, height) = outline_of(self.label), self.sides
        if usual == "rectangle":
            return usual
        if usual == "triangle" or limit_on(self.label):
            face = cut_crop(self.pixels, self.box, 16).astype(np.float32) + 1
            redness = face[..., 0] / face[..., 1]
            if redness[14, 6:10].mean() < 1.15 * np.median(redness[6:11, 6:10]):  # no red border
                return "rectangle" if usual == "circle" and width < 0.82 * height else None
        return usual if 0.8 < width / height < 1.3 else None
