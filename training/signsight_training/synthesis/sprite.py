"""A sign's face with a transparent surround, ready to paste at any size."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from signsight_core.catalogue import Outline
from signsight_core.detection import Box, Floats, Pixels

_SMALLEST_LEVEL = 12


def _ring_of(corners: int, turn: float = 0) -> list[tuple[float, float]]:
    angles = [2 * math.pi * (corner + turn) / corners for corner in range(corners)]
    reach = max(abs(math.cos(angle)) for angle in angles)
    return [(0.5 + math.cos(a) / reach / 2, 0.5 + math.sin(a) / reach / 2) for a in angles]


_TRIANGLE = [(0.45, 0.0), (0.55, 0.0), (1.0, 0.9), (0.96, 1.0), (0.04, 1.0), (0.0, 0.9)]
OUTLINES: dict[Outline, list[tuple[float, float]]] = {
    "circle": _ring_of(32),
    "octagon": _ring_of(8, turn=0.5),
    "diamond": _ring_of(4),
    "triangle": _TRIANGLE,
    "yield": [(x, 1 - y) for x, y in _TRIANGLE],
    "rectangle": [(0, 0), (1, 0), (1, 1), (0, 1)],
}
"""Corner points within the unit square."""


@dataclass(frozen=True)
class Sprite:
    levels: tuple[Pixels, ...]
    """RGBA with premultiplied alpha, each half the size of the one before."""
    hull: Floats
    """Points on the outline, within the unit square."""
    label: str
    brightest: float
    drawn: bool
    ring: Box | None = None
    """Where a zone's plate shows its limit, within the unit square."""

    @classmethod
    def from_rgba(
        cls, rgba: Pixels, label: str, *, drawn: bool, ring: Box | None = None
    ) -> "Sprite":
        x, y, width, height = cv2.boundingRect((rgba[..., 3] > 127).astype(np.uint8))
        levels = [cv2.cvtColor(rgba[y : y + height, x : x + width], cv2.COLOR_RGBA2mRGBA)]
        while min(levels[-1].shape[:2]) >= 2 * _SMALLEST_LEVEL:
            levels.append(
                cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            )
        solid = levels[0][..., 3] > 127
        edges = cv2.findContours(solid.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        points = cv2.convexHull(np.concatenate(edges[0])).reshape(-1, 2)
        hull = (points / (width - 1, height - 1)).astype(np.float32)
        brightest = 255 if drawn else float(np.percentile(levels[0][solid][:, :3].max(axis=1), 90))
        return cls(tuple(cast(list[Pixels], levels)), hull, label, max(brightest, 1), drawn, ring)

    @classmethod
    def cut_out(cls, picture: Pixels, box: Box, outline: Outline, label: str) -> "Sprite":
        """Mask a photographed sign by its shape, so that no rectangle gives the paste away."""
        x1, y1, x2, y2 = (max(0, round(edge)) for edge in box)
        face = picture[y1:y2, x1:x2]
        height, width = face.shape[:2]
        mask = np.zeros((height, width), np.uint8)
        sixteenths = np.array(OUTLINES[outline]) * (width - 1, height - 1) * 16
        cv2.fillConvexPoly(mask, sixteenths.astype(np.int32), 255, cv2.LINE_AA, shift=4)
        return cls.from_rgba(np.dstack([face, mask]), label, drawn=False)

    @property
    def is_rectangle(self) -> bool:
        return cv2.contourArea(self.hull) > 0.9

    @property
    def aspect(self) -> float:
        return float(self.levels[0].shape[1] / self.levels[0].shape[0])

    def level_for(self, size: float) -> Pixels:
        """The smallest level that is not smaller than `size`."""
        fitting = [level for level in self.levels if max(level.shape[:2]) >= size]
        return fitting[-1] if fitting else self.levels[0]
