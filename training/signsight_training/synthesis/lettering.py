"""Signs set in many typefaces, since every country letters its limits differently."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from signsight_training.catalogue import OTHER, SPEED_LIMITS
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.sprite import OUTLINES, Sprite

_SIDE = 192
_WHITE, _BLACK = (250, 250, 250), (12, 12, 14)
_Colour = tuple[int, int, int]


def lettered_signs(fonts: Sequence[Path], chance: Chance, each: int) -> list[Sprite]:
    """`each` variants of every speed limit and of the stop sign, their look-alikes, and arrows."""
    faces = [ImageFont.truetype(font, 110) for font in fonts]
    press = _Press([*faces, ImageFont.load_default(110)], chance)
    sprites = []
    for _ in range(each):
        sprites += [press.round_sign(str(n), f"speed_limit_{n}") for n in SPEED_LIMITS]
        sprites += [press.round_sign(_look_alike(chance), OTHER) for _ in range(4)]
        sprites.append(press.stop_sign())
    sprites += [press.keep_right() for _ in range(1 + each // 15)]
    return sprites + [press.lettered_yield() for _ in range(1 + each // 100)]


def _look_alike(chance: Chance) -> str:
    """Weight, height, width and distance limits, and speeds that have no label."""
    point = chance.choice(",.")
    return chance.choice(
        [
            f"{chance.choice([3, 5, 7, 8, 10, 12, 13, 16, 18, 20, 30, 40])} t",
            f"{chance.randint(2, 9)}{point}{chance.choice('055')} t",
            f"{chance.randint(2, 5)}{point}{chance.randint(0, 9)}{chance.choice(['', '0'])} m",
            f"{chance.choice([2, 3, 4, 10, 30, 50, 70])} m",
            str(chance.choice([55, 65, 75, 85, 95, 140, 150, 3, 7, 8])),
        ]
    )


def _glyph(
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont, letter: str, weight: int
) -> Image.Image:
    glyph = Image.new("L", (160, 220))
    ImageDraw.Draw(glyph).text((20, 30), letter, 255, font, stroke_width=weight)
    return glyph


class _Press:
    def __init__(
        self, faces: Sequence[ImageFont.FreeTypeFont | ImageFont.ImageFont], chance: Chance
    ) -> None:
        self._faces = faces
        self._chance = chance
        self._glyph = cache(_glyph)

    def round_sign(self, text: str, label: str) -> Sprite:
        chance = self._chance
        ground, ink, ring = _WHITE, _BLACK, chance.uniform(0.075, 0.145)
        if chance.happens(0.14):
            ground = (250, chance.randint(175, 220), chance.randint(0, 60))
        elif chance.happens(0.07):  # lit from within
            ground, ink, ring = _BLACK, (255, 250, chance.randint(150, 255)), ring * 0.7
        elif chance.happens(0.04):
            ink = (20, 50, 140)
        rim = chance.choice([0, 0, 0.012, 0.025])
        face = Image.new("RGBA", (_SIDE, _SIDE))
        for inset, colour in ((0, _WHITE), (rim, self._red()), (rim + ring, ground)):
            low, high = inset * _SIDE, (1 - inset) * _SIDE - 1
            ImageDraw.Draw(face).ellipse((low, low, high, high), colour)
        inner = 1 - 2 * (rim + ring)
        aspect = {1: (0.5, 0.75), 2: (1.0, 1.65)}.get(len(text), (1.45, 2.3))
        ratio = chance.uniform(*aspect)
        height = inner * chance.uniform(0.8, 0.99) * (0.85 if len(text) == 1 else 1)
        height /= (1 + ratio**2) ** 0.5
        if label != OTHER and chance.happens(0.05):
            self._set(face, text, ink, height * ratio * 0.88, height * 0.88, centre=0.45)
            self._set(face, chance.choice(["km/h", "km"]), ink, 0.24, 0.09, centre=0.72)
        else:
            self._set(face, text, ink, height * ratio, height)
        return Sprite.from_rgba(np.asarray(face), label, drawn=True)

    def stop_sign(self) -> Sprite:
        chance = self._chance
        face = self._polygon(
            OUTLINES["octagon"], (1, _WHITE), (chance.uniform(0.9, 0.97), self._red())
        )
        text = chance.choice(["STOP"] * 9 + ["PARE", "ALTO", "DUR"])
        self._set(face, text, _WHITE, chance.uniform(0.7, 0.85), chance.uniform(0.27, 0.4))
        return Sprite.from_rgba(np.asarray(face), "stop", drawn=True)

    def keep_right(self) -> Sprite:
        """Its arrow falls at anything from Vietnam's 30 degrees to Europe's 45."""
        chance = self._chance
        face = Image.new("RGBA", (_SIDE, _SIDE))
        blue = chance.randint(0, 40), chance.randint(50, 130), chance.randint(150, 220)
        ImageDraw.Draw(face).ellipse(
            (0, 0, _SIDE - 1, _SIDE - 1), blue, _WHITE, chance.randint(0, 6)
        )
        reach, shaft = chance.uniform(0.34, 0.42), chance.uniform(0.04, 0.07)
        head, barb = chance.uniform(0.12, 0.2), reach - chance.uniform(0.22, 0.32)
        half = [(-reach, shaft), (barb + chance.uniform(0, 0.08), shaft), (barb, head), (reach, 0)]
        arrow = np.array([complex(*point) for point in half])
        arrow = np.append(arrow, arrow[::-1].conj()) * np.exp(
            1j * math.radians(chance.uniform(24, 48))
        )
        ImageDraw.Draw(face).polygon(((arrow + 0.5 + 0.5j) * _SIDE).view(float).tolist(), _WHITE)
        return Sprite.from_rgba(np.asarray(face), "keep_right", drawn=True)

    def lettered_yield(self) -> Sprite:
        face = self._polygon(OUTLINES["yield"], (1, self._red()), (0.7, _WHITE))
        self._set(face, "GIVE", _BLACK, 0.4, 0.13, centre=0.23)
        self._set(face, "WAY", _BLACK, 0.3, 0.12, centre=0.4)
        return Sprite.from_rgba(np.asarray(face), "yield", drawn=True)

    def _red(self) -> _Colour:
        chance = self._chance
        return chance.randint(170, 245), chance.randint(5, 55), chance.randint(10, 55)

    @staticmethod
    def _polygon(outline: list[tuple[float, float]], *layers: tuple[float, _Colour]) -> Image.Image:
        face = Image.new("RGBA", (_SIDE, _SIDE))
        corners = np.array(outline) * (_SIDE - 1)
        centre = corners.mean(axis=0)
        for scale, colour in layers:
            ImageDraw.Draw(face).polygon(
                (centre + (corners - centre) * scale).ravel().tolist(), colour
            )
        return face

    def _set(
        self,
        face: Image.Image,
        text: str,
        ink: _Colour,
        width: float,
        height: float,
        centre: float = 0.5,
    ) -> None:
        """Fit `text` to a box given in fractions of the face."""
        chance = self._chance
        font, weight = chance.choice(self._faces), chance.choice([0, 0, 1, 2, 3])
        line, x, spacing = Image.new("L", (700, 220)), 0.0, chance.uniform(-2, 9) + weight
        for letter in text.replace(" ", ""):
            line.paste(255, (round(x), 0), self._glyph(font, letter, weight))
            x += font.getlength(letter) + spacing
        size = round(width * _SIDE), round(height * _SIDE)
        mask = line.crop(line.getbbox()).resize(size, Image.Resampling.BILINEAR)
        face.paste(ink, ((_SIDE - size[0]) // 2, round(centre * _SIDE - size[1] / 2)), mask)
