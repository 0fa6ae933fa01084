"""A sign's face while it is being painted. Places and sizes are shares of its width and height."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from signsight_core.detection import Box, Floats, Pixels
from signsight_training.synthesis.designs.paints import BLACK, Colour

SIDE = 144
Point = tuple[float, float]


class Ground(NamedTuple):
    """The regular polygon inside a border, in pixels."""

    centre: Point
    inradius: float
    normals: Floats


class Painting:
    def __init__(self, aspect: float = 1) -> None:
        self.width, self.height = round(SIDE * min(1, aspect)), round(SIDE / max(1, aspect))
        self.image = Image.new("RGBA", (self.width, self.height))
        self.ground: Ground | None = None
        self.ring: Box | None = None
        """Where a zone's plate shows its limit."""

    @classmethod
    def of(cls, rgba: Pixels) -> "Painting":
        face = cls()
        face.height, face.width = rgba.shape[:2]
        face.image = Image.fromarray(rgba).copy()
        return face

    @property
    def pen(self) -> ImageDraw.ImageDraw:
        return ImageDraw.Draw(self.image)

    def polygon(self, points: Iterable[Point], colour: Colour) -> None:
        self.pen.polygon(self._in_pixels(points), colour)

    def line(self, points: Iterable[Point], width: float, colour: Colour) -> None:
        self.pen.line(self._in_pixels(points), colour, max(1, round(width * SIDE)), "curve")

    def rectangle(self, centre: Point, size: Point, colour: Colour) -> None:
        self.pen.rectangle(self._box(centre, size), colour)

    def ellipse(self, centre: Point, size: Point, colour: Colour) -> None:
        self.pen.ellipse(self._box(centre, size), colour)

    def stamp(self, mark: Pixels, centre: Point, size: Point, ink: Colour = BLACK) -> None:
        """Stretches `mark` over a box: a mask in `ink`, or an RGBA picture as it is."""
        left, top, right, bottom = self._box(centre, size)
        scaled = Image.fromarray(cv2.resize(mark, (max(1, right - left), max(1, bottom - top))))
        if mark.ndim == 2:
            self.image.paste(ink, (left, top), scaled)
        else:
            self.image.alpha_composite(scaled, (left, top))

    def place(self, mark: Pixels, centre: Point, room: Point, ink: Colour = BLACK) -> None:
        """Like `stamp`, but as large as `room` allows in the mark's own proportions."""
        height, width = mark.shape[:2]
        scale = min(room[0] * self.width / width, room[1] * self.height / height)
        self.stamp(mark, centre, (width * scale / self.width, height * scale / self.height), ink)

    def fit(self, mark: Pixels, fill: float, stretch: float = 1, ink: Colour = BLACK) -> None:
        """Puts `mark` where it can be largest on the ground, at `fill` of that size."""
        assert self.ground
        centre, inradius, normals = self.ground
        height, width = mark.shape[:2]
        solid = (mark if mark.ndim == 2 else mark[..., 3]) > 60
        edges = cv2.findContours(solid.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        points = (np.concatenate(edges[0])[:, 0] - (width / 2, height / 2)) * (stretch, 1)
        reach = (points @ normals.T).max(axis=0)
        # The shift that leaves it as far from each side as from the others.
        shift = -2 * reach @ normals / len(normals)
        scale = fill * inradius / (reach + normals @ shift).max()
        x, y = centre + shift * scale
        size = width * stretch * scale / self.width, height * scale / self.height
        self.stamp(mark, (x / self.width, y / self.height), size, ink)

    def pixels(self) -> Pixels:
        return np.array(self.image)

    def mask(self) -> Pixels:
        """Of all that has been painted."""
        return trimmed(np.asarray(self.image.getchannel("A")))

    def _in_pixels(self, points: Iterable[Point]) -> list[Point]:
        return [(x * self.width, y * self.height) for x, y in points]

    def _box(self, centre: Point, size: Point) -> tuple[int, int, int, int]:
        (x, y), (width, height) = centre, size
        return (
            round((x - width / 2) * self.width),
            round((y - height / 2) * self.height),
            round((x + width / 2) * self.width),
            round((y + height / 2) * self.height),
        )


def trimmed(mark: Pixels) -> Pixels:
    """A mask or an RGBA picture without its empty margins."""
    alpha = mark if mark.ndim == 2 else mark[..., 3]
    x, y, width, height = cv2.boundingRect((alpha > 60).view(np.uint8))
    return np.ascontiguousarray(mark[y : y + height, x : x + width]) if width else mark
