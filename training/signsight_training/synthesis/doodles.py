"""Made-up signs in real signs' shapes and colours.

Fine-tuning has none of the old signs' pictures. The teacher's answers to these stand in for them.
"""

import math

import cv2
import numpy as np

from signsight_core.catalogue import Outline
from signsight_core.detection import Pixels
from signsight_training.synthesis.rng import Rng
from signsight_training.synthesis.sprite import OUTLINES, Sprite

UNNAMED = "unnamed"
"""The label of a sign that only a teacher can name."""

_SIDE = 96
_RED, _WHITE, _BLACK = (215, 25, 35, 255), (250, 250, 250, 255), (12, 12, 14, 255)
_BLUE, _YELLOW = (15, 75, 175, 255), (250, 200, 20, 255)
_Colour = tuple[int, int, int, int]
# Outline, border, ground, the ground's share of the size, and ink.
_STYLES: list[tuple[Outline, _Colour, _Colour, float, _Colour | None]] = [
    *(("triangle", _RED, _WHITE, 0.7, _BLACK) for _ in range(5)),
    *(("circle", _RED, _WHITE, 0.77, _BLACK) for _ in range(3)),
    *(("circle", _WHITE, _BLUE, 0.95, _WHITE) for _ in range(3)),
    ("circle", _BLACK, _WHITE, 0.97, (90, 90, 90, 255)),
    ("circle", _WHITE, _RED, 0.96, _WHITE),
    ("triangle", _RED, _YELLOW, 0.72, _BLACK),
    ("yield", _RED, _WHITE, 0.68, None),
    *(("diamond", _BLACK, _YELLOW, 0.94, _BLACK) for _ in range(2)),
    *(("rectangle", _WHITE, _BLUE, 0.95, _WHITE) for _ in range(2)),
    ("rectangle", _BLUE, _WHITE, 0.65, _BLACK),
]


def doodle(rng: Rng) -> Sprite:
    return Sprite.from_rgba(_doodle(rng), UNNAMED, drawn=True)


def _doodle(rng: Rng) -> Pixels:
    outline, border, ground, share, ink = rng.choice(_STYLES)
    face = np.zeros((_SIDE, _SIDE, 4), np.uint8)
    corners = np.array(OUTLINES[outline]) * (_SIDE - 1)
    centre = corners.mean(axis=0)
    for scale, colour in ((1, border), (share, ground)):
        points = (centre + (corners - centre) * scale).round().astype(np.int32)
        cv2.fillConvexPoly(face, points, colour, cv2.LINE_AA)
    reach = _SIDE * share * (0.26 if outline in ("triangle", "diamond") else 0.38)

    def point(angle: float, distance: float) -> tuple[int, int]:
        x, y = centre + np.array([math.cos(angle), math.sin(angle)]) * distance * reach
        return round(x), round(y)

    if ink is None:
        return face
    if ink == _WHITE and rng.happens(0.7):  # an arrow, or a bar
        angle = 0 if ground == _RED else rng.randrange(8) * math.pi / 4
        tip = 0.01 if ground == _RED else 0.4
        cv2.arrowedLine(face, point(angle, -0.9), point(angle, 0.9), ink, 12, cv2.LINE_AA, 0, tip)
    elif border == _RED and outline == "circle" and rng.happens(0.3):  # two vehicles
        for angle, colour in ((math.pi, _RED), (0, ink)):
            (x, y), high = point(angle, 0.6), rng.randint(6, 12)
            cv2.rectangle(face, (x - 12, y - high), (x + 12, y + 9), colour, cv2.FILLED)
    else:
        for _ in range(rng.randint(1, 7)):
            start, end = (point(rng.uniform(0, math.tau), rng.random() ** 0.5) for _ in "ab")
            end = start if rng.happens(0.2) else end
            cv2.line(face, start, end, ink, rng.randint(2, 8), cv2.LINE_AA)
    if outline == "circle" and ground != _RED and rng.happens(0.25):
        angle = rng.choice([1, 3]) * math.pi / 4
        cv2.line(face, point(angle, -1.3), point(angle, 1.3), _RED, 7, cv2.LINE_AA)
    return face
