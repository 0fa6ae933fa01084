"""Arrows as masks, with the many heads, shafts and bends that countries give them."""

import cmath
import math
from collections.abc import Sequence

import cv2
import numpy as np

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs.painting import trimmed
from signsight_training.synthesis.rng import Rng

Path = Sequence[complex]
"""From tail to tip, within about 1 of the origin. Up is -1j."""


def arrow(rng: Rng, *paths: Path, weight: float = 1, headless: bool = False) -> Pixels:
    mask = np.zeros((160, 160), np.uint8)
    shaft = rng.uniform(0.09, 0.17) * weight
    half = shaft + rng.uniform(0.16, 0.3) * min(1, weight + 0.15)
    length, notch = half * rng.uniform(1.15, 2.1), rng.choice([0, 0, 0.15, 0.3])
    is_open = rng.happens(0.25)

    def fill(points: Sequence[complex]) -> None:
        corners = (np.array(points) * 48 + 80 + 80j).view(float).reshape(-1, 2)
        cv2.fillPoly(mask, [corners.round().astype(np.int32)], 255, cv2.LINE_AA)

    for path in paths:
        tip, heading = path[-1], (path[-1] - path[-2]) / abs(path[-1] - path[-2])
        spine = np.array([*path[:-1], tip - heading * length * (0.35 if is_open else 0.6)])
        along = np.gradient(spine)
        across = along / np.abs(along) * 1j * shaft
        fill([*(spine + across), *(spine - across)[::-1]])
        if headless:
            head = [0j, complex(-length * 0.6, shaft), complex(-length * 0.7, 0)]
        elif is_open:
            depth = shaft * 2.6
            head = [0j, complex(-half, half), complex(-half - depth, half), complex(-depth, 0)]
        else:
            head = [0j, complex(-length, half), complex(-length * (1 - notch), 0)]
        fill([tip + point * heading for point in (*head, *np.conj(head)[::-1])])
    return trimmed(mask)


def straight(degrees: float, reach: float = 1) -> Path:
    """Pointing `degrees` clockwise from the right."""
    tip = cmath.rect(reach, math.radians(degrees))
    return [-tip, tip]


def right_turn(rng: Rng, degrees: float = 90) -> Path:
    radius, turn = rng.uniform(0.2, 0.65), math.radians(degrees)
    start = complex(-0.5, radius - rng.uniform(0.3, 0.6))
    arc = [start + radius - cmath.rect(radius, turn * step / 8) for step in range(9)]
    tip = arc[-1] + cmath.rect(rng.uniform(0.75, 1.35 - radius / 2), turn - math.pi / 2)
    return [complex(-0.5, rng.uniform(0.8, 1.2)), *arc, tip]


def u_turn(rng: Rng) -> Path:
    radius = rng.uniform(0.36, 0.52)
    arc = [cmath.rect(radius, -math.pi * step / 10) - 0.35j for step in range(11)]
    return [complex(radius, rng.uniform(0.6, 1)), *arc, complex(-radius, rng.uniform(0.55, 1))]


def straight_or_right(rng: Rng) -> Pixels:
    level, radius = rng.uniform(-0.05, 0.3), rng.uniform(0.2, 0.5)
    start = complex(-0.3, level + radius)
    arc = [start + radius - cmath.rect(radius, math.pi * step / 12) for step in range(7)]
    return arrow(rng, [-0.3 + 1j, -0.3 - 1.1j], [*arc, complex(1, level)], weight=0.85)
