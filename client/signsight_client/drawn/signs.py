"""The faces of the drawn drive's signs."""

import math
from functools import cache

from PIL import Image, ImageDraw, ImageFont

_SIDE = 256
_RED, _BLUE, _YELLOW = (200, 20, 30), (15, 75, 165), (248, 190, 20)
_WHITE, _BLACK = (245, 245, 242), (20, 20, 22)
_LIMIT = "speed_limit_"

_Colour = tuple[int, int, int]
_Points = list[tuple[float, float]]


@cache
def sign_face(label: str) -> Image.Image:
    """RGBA, cropped to the sign."""
    face = Image.new("RGBA", (_SIDE, _SIDE))
    pen = ImageDraw.Draw(face)

    def fill(points: _Points, colour: _Colour) -> None:
        pen.polygon([((x + 0.5) * _SIDE, (y + 0.5) * _SIDE) for x, y in points], colour)

    def write(text: str, size: float, colour: _Colour) -> None:
        font = ImageFont.load_default(size * _SIDE)
        pen.text((_SIDE / 2, _SIDE / 2), text, colour, font, "mm", stroke_width=_SIDE // 70)

    if label.startswith(_LIMIT):
        fill(_regular(90, 0.5), _RED)
        fill(_regular(90, 0.385), _WHITE)
        digits = label.removeprefix(_LIMIT)
        write(digits, 0.5 if len(digits) < 3 else 0.37, _BLACK)
    elif label == "stop":
        fill(_regular(8, 0.54, 22.5), _WHITE)
        fill(_regular(8, 0.51, 22.5), _RED)
        write("STOP", 0.33, _WHITE)
    elif label == "no_entry":
        fill(_regular(90, 0.5), _RED)
        fill([(-0.39, -0.08), (0.39, -0.08), (0.39, 0.08), (-0.39, 0.08)], _WHITE)
    elif label == "yield":
        for radius, colour in ((0.57, _RED), (0.38, _WHITE)):
            fill([(x, y - 0.1) for x, y in _regular(3, radius, 90)], colour)
    elif label == "priority_road":
        for radius, colour in ((0.5, _BLACK), (0.485, _WHITE), (0.31, _BLACK), (0.3, _YELLOW)):
            fill(_regular(4, radius), colour)
    elif label == "keep_right":
        fill(_regular(90, 0.5), _WHITE)
        fill(_regular(90, 0.48), _BLUE)
        half = [(-0.38, 0.06), (0.1, 0.06), (0.02, 0.21), (0.4, 0)]
        arrow = half + [(x, -y) for x, y in reversed(half)]
        fill([((x - y) / math.sqrt(2), (x + y) / math.sqrt(2)) for x, y in arrow], _WHITE)
    else:
        raise ValueError(f"there is no drawing of {label}")
    return face.crop(face.getbbox())


def _regular(corners: int, radius: float, degrees: float = 0) -> _Points:
    angles = (math.radians(degrees) + math.tau * corner / corners for corner in range(corners))
    return [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]
