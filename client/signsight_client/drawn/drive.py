"""A straight road seen from a car, in metres: x to the right, y up and z ahead."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from signsight_client.drawn.signs import sign_face
from signsight_core.detection import Detection, Pixels
from signsight_core.frames import Frame
from signsight_drives.clips import Clip
from signsight_drives.gps.route import METRES_A_DEGREE, Fix, Position, Route

SOURCE = "drawn drive"
RATE = 30
FRAMES = 10 * RATE

_SPEED = 13.0
_EYE_HEIGHT = 1.4
_FOCAL = 0.85  # widths of the frame
_SIGN_WIDTH = 0.9
_NEAREST, _FURTHEST = 2.0, 140.0
SIGNS = (  # label, x, y, z
    ("speed_limit_50", 3.2, 2.3, 24),
    ("priority_road", 3.2, 2.3, 44),
    ("speed_limit_80", 3.2, 2.3, 63),
    ("keep_right", -2.6, 1.5, 80),
    ("yield", 3.2, 3.1, 99),
    ("speed_limit_30", 3.2, 2.2, 99),
    ("no_entry", -6.2, 2.3, 121),
    ("stop", 3.0, 2.3, 137),
)


@dataclass(frozen=True)
class DrawnFrame:
    pixels: Pixels
    signs: list[Detection]
    """Where the signs that are wholly in view really are."""


def drawn_drive(width: int = 1280, height: int = 720) -> Iterator[Frame]:
    for number in range(FRAMES):
        yield Frame(draw_frame(number, width, height).pixels, number / RATE, SOURCE, number)


def drawn_clip() -> Clip:
    """The drive's made-up clock and route: north-east across the open Atlantic."""
    start, step = (
        datetime(2025, 6, 1, 12, tzinfo=UTC).timestamp(),
        _SPEED / METRES_A_DEGREE / 2**0.5,
    )
    route = Route(
        Fix(start + second, Position(0.5 + second * step, -20 + second * step))
        for second in range(FRAMES // RATE + 1)
    )
    return Clip(SOURCE, "demo", start, route, fov=math.degrees(2 * math.atan(0.5 / _FOCAL)))


def draw_frame(number: int, width: int = 1280, height: int = 720) -> DrawnFrame:
    view = _View(width, height, travelled=number / RATE * _SPEED)
    view.draw_ground()
    chance = random.Random(1)
    things = [(float(z), partial(view.draw_sign, label, x, y, z)) for label, x, y, z in SIGNS]
    for row in range(0, 280, 5):
        x, z = chance.choice([-1, 1]) * chance.uniform(10, 26), row + chance.random()
        things.append((z, partial(view.draw_tree, x, z, chance.uniform(0.7, 1.3))))
    for z, draw in sorted(things, key=lambda thing: -thing[0]):
        if _NEAREST < z - view.travelled < _FURTHEST:
            draw()
    view.draw_caption("A drawn drive, not a real road")
    return DrawnFrame(np.asarray(view.image), view.signs)


class _View:
    def __init__(self, width: int, height: int, travelled: float) -> None:
        self.travelled = travelled
        self.signs: list[Detection] = []
        self._focal, self._centre = _FOCAL * width, (width / 2, height * 0.55)
        sky = np.linspace((95, 150, 220), (290, 290, 260), height).clip(0, 255).astype(np.uint8)
        self.image = Image.fromarray(sky[:, None]).resize((width, height), Image.Resampling.NEAREST)
        self._pen = ImageDraw.Draw(self.image)

    def draw_ground(self) -> None:
        self._pen.rectangle((0, self._centre[1], *self.image.size), (96, 128, 72))
        near, far = self.travelled + 1, self.travelled + 2000
        self._draw_strip(-5.6, 2.3, near, far, (88, 88, 92))
        for x in (-5.4, 2.0):
            self._draw_strip(x, x + 0.12, near, far, (225, 225, 220))
        for z in range(int(near // 9) * 9, int(near + _FURTHEST), 9):
            if z + 3 > near:
                self._draw_strip(-1.76, -1.64, max(z, near), z + 3, (225, 225, 220))

    def draw_tree(self, x: float, z: float, size: float) -> None:
        self._pen.rectangle(self._upright(x, 1.5, z, 0.45, 3), (84, 62, 44))
        for dx, y, shade in ((-1.2, 4, 0), (1.2, 4.2, 9), (0, 5.6, 18)):
            crown = self._upright(x + dx * size, y * size, z, 4 * size, 3.8 * size)
            self._pen.ellipse(crown, (38 + shade, round(72 + 22 * size) + shade, 44))

    def draw_sign(self, label: str, x: float, y: float, z: float) -> None:
        face = sign_face(label)
        self._pen.rectangle(self._upright(x, y / 2, z, 0.07, y), (135, 137, 140))
        exact = self._upright(x, y, z, _SIGN_WIDTH, _SIGN_WIDTH * face.height / face.width)
        x1, y1, x2, y2 = (round(edge) for edge in exact)
        if x2 > x1 and y2 > y1:
            scaled = face.resize((x2 - x1, y2 - y1), Image.Resampling.BILINEAR)
            self.image.paste(scaled, (x1, y1), scaled)
            if min(x1, y1) >= 0 and x2 <= self.image.width and y2 <= self.image.height:
                self.signs.append(Detection(label, 1, (x1, y1, x2, y2)))

    def draw_caption(self, text: str) -> None:
        size = max(10, self.image.width // 55)
        place = self.image.width / 2, self.image.height - size
        self._pen.text(place, text, (255, 255, 255), ImageFont.load_default(size), "ms")

    def _draw_strip(
        self, left: float, right: float, near: float, far: float, colour: tuple[int, int, int]
    ) -> None:
        corners = ((left, near), (right, near), (right, far), (left, far))
        self._pen.polygon([self._project(x, 0, z) for x, z in corners], colour)

    def _upright(
        self, x: float, y: float, z: float, width: float, height: float
    ) -> tuple[float, float, float, float]:
        top_left = self._project(x - width / 2, y + height / 2, z)
        return *top_left, *self._project(x + width / 2, y - height / 2, z)

    def _project(self, x: float, y: float, z: float) -> tuple[float, float]:
        scale = self._focal / (z - self.travelled)
        return self._centre[0] + x * scale, self._centre[1] - (y - _EYE_HEIGHT) * scale
