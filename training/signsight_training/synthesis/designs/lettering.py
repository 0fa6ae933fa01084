"""Text as masks, in many typefaces, since every country letters its signs differently."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs.painting import trimmed
from signsight_training.synthesis.rng import Rng

_SIZE = 72
_HIGHWAY_GOTHIC = "RG2014"  # Roadgeek's copies of the typeface on American signs
_Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


class Typefaces:
    def __init__(self, files: Sequence[Path]) -> None:
        loaded = {file: ImageFont.truetype(file, _SIZE) for file in files}
        self._all: list[_Font] = [*loaded.values(), ImageFont.load_default(_SIZE)]
        self._american = [font for file, font in loaded.items() if _HIGHWAY_GOTHIC in file.name]

    def choose(self, rng: Rng, *, american: bool = False) -> "Lettering":
        is_gothic = american and self._american and rng.happens(0.75)
        font = rng.choice(self._american if is_gothic else self._all)
        return Lettering(font, weight=rng.choice([0, 0, 1, 1, 2]), gap=rng.randint(2, 10))


class Lettering:
    """One typeface at one weight and spacing, for all the text of a sign."""

    def __init__(self, font: _Font, weight: int, gap: int) -> None:
        self._font, self._weight = font, weight
        self._gap = np.zeros((2 * _SIZE, gap), np.uint8)

    def __call__(self, text: str) -> Pixels:
        glyphs = (_glyph(self._font, letter, self._weight) for letter in text)
        return trimmed(np.hstack([part for glyph in glyphs for part in (glyph, self._gap)]))


@cache
def _glyph(font: _Font, letter: str, weight: int) -> Pixels:
    image = Image.new("L", (2 * _SIZE, 2 * _SIZE))
    ImageDraw.Draw(image).text((_SIZE // 4, _SIZE // 4), letter, 255, font, stroke_width=weight)
    glyph = np.asarray(image)
    x, _, width, _ = cv2.boundingRect(glyph)
    return glyph[:, x : x + (width or _SIZE // 5)].copy()


def in_a_row(
    parts: Sequence[tuple[Pixels, float]], *, raised: int | None = None, overhang: float = 0
) -> Pixels:
    """Masks side by side, each at its share of the height. All stand on a line but one `raised`.

    `overhang` is the share of that one's width that reaches over the next.
    """
    row, left = np.zeros((2 * _SIZE, 6 * _SIZE * len(parts)), np.uint8), 0
    for index, (mask, share) in enumerate(parts):
        height = round(_SIZE * share)
        width = max(1, round(mask.shape[1] * height / mask.shape[0]))
        top = round(_SIZE * (1 - overhang / 4)) if index == raised else 2 * _SIZE - height
        place = row[top : top + height, left : left + width]
        np.maximum(place, cv2.resize(mask, (width, height)), out=place)
        left += round((width + 5) * (1 - overhang if index == raised else 1))
    return trimmed(row[:, :left])


def place_name(rng: Rng) -> str:
    """Something that could be a town's name."""
    syllables = (
        rng.choice([*"bbcdfghklmmnprrsstvwz", "ch", "st", "br"])
        + rng.choice("aaeeiou")
        + rng.choice(["", "", "n", "r", "l", "s"])
        for _ in range(rng.randint(2, 4))
    )
    return "".join(syllables).capitalize()
