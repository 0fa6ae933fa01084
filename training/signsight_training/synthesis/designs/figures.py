"""What pictograms show, as masks: drawn from parts, or taken from icons.

A sign has only a few drawings, and a reader that has seen three bicycles doubts the fourth.
"""

import cmath
import itertools
import math
from collections.abc import Callable

import cv2
import numpy as np

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs import arrows
from signsight_training.synthesis.designs.kit import Kit
from signsight_training.synthesis.designs.painting import SIDE, Painting
from signsight_training.synthesis.designs.paints import BLACK
from signsight_training.synthesis.rng import Rng

_SIGNS = {
    "bicycle": ("cycle_path", "no_bicycles", "cyclists"),
    "cyclist": ("cyclists",),
    "cattle": ("domestic_animals",),
    "deer": ("wild_animals",),
    "rider": ("horse_riders", "no_horse_riders", "bridleway"),
    "tractor": ("tractors", "no_tractors"),
    "truck": ("no_trucks", "trucks_only", "trucks_crossing"),
    "bus": ("no_buses", "bus_lane"),
    "car": ("no_motor_vehicles", "expressway"),
    "motorcycle": ("no_motorcycles",),
    "locomotive": ("level_crossing_without_barriers",),
    "fence": ("level_crossing_with_barriers",),
    "snowflake": ("ice",),
    "walker": ("footpath", "no_pedestrians"),
    "digger": ("road_work",),
    "wheelchair": ("disabled_access",),
    "horn": ("no_horn",),
    "exclamation": ("danger",),
    "zigzag": ("double_bend",),
    "bottleneck": ("road_narrows",),
    "circling": ("roundabout", "roundabout_ahead"),
}
"""The signs that show each subject."""
_SILHOUETTES = ("cattle", "deer", "rider", "locomotive")
_SQUARED_UP = ("truck", "bus", "cattle")  # an icon must fill a square


def subjects_of(label: str, kit: Kit) -> list[str]:
    """Those that can be shown with this kit."""
    shown = (subject for subject, labels in _SIGNS.items() if label in labels)
    return [subject for subject in shown if subject in _DRAWN or subject in kit.masks]


def figure(kit: Kit, subject: str) -> Pixels:
    """Facing either way."""
    rng = kit.rng
    if subject in _DRAWN and (subject not in kit.masks or rng.happens(0.55)):
        mask = _DRAWN[subject](rng)
    else:
        mask = kit.pictogram(subject)
        if subject in _SILHOUETTES:
            edges, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            mask = np.asarray(cv2.fillPoly(mask.copy(), edges, 255), np.uint8)
        if subject in _SQUARED_UP:
            mask = np.asarray(cv2.resize(mask, None, fx=1, fy=rng.uniform(0.65, 1)), np.uint8)
    return np.ascontiguousarray(mask[:, :: rng.choice([-1, 1])])


def _walker(rng: Rng) -> Pixels:
    sheet = Painting()
    lean, stride, limb = rng.uniform(0, 0.06), rng.uniform(0.08, 0.26), rng.uniform(0.06, 0.1)
    neck, hip = (0.5 - lean, 0.24), (0.5, 0.56)
    sheet.ellipse((0.49 - lean * 1.4, 0.11), (0.15, 0.16), BLACK)
    sheet.line([neck, hip], limb * rng.uniform(1.5, 2.1), BLACK)
    if rng.happens(0.2):  # a skirt, or a coat
        sheet.polygon([neck, (0.35, 0.68), (0.65, 0.68)], BLACK)
    for side in (-1, 1):
        knee = 0.5 + side * stride * 0.5 - rng.uniform(0, 0.05), 0.75
        sheet.line([(0.5, 0.5), knee, (0.5 + side * stride, 0.97)], limb, BLACK)
        elbow = neck[0] + side * rng.uniform(0.09, 0.15), 0.38
        sheet.line([neck, elbow, (elbow[0] + side * 0.06, 0.52)], limb * 0.65, BLACK)
    return sheet.mask()


def _runner(rng: Rng) -> Pixels:
    """A child, often with a satchel."""
    sheet, limb, head = Painting(), rng.log_uniform(0.035, 0.085), rng.uniform(0.12, 0.18)
    hip, neck = complex(0.52, 0.56), complex(0.52 - rng.uniform(0, 0.13), 0.26)

    def draw_limb(start: complex, length: float, *slopes: float) -> tuple[float, float]:
        """Each slope is in radians forwards of straight down."""
        steps = (cmath.rect(length, math.pi / 2 + slope) for slope in slopes)
        joints = [(at.real, at.imag) for at in itertools.accumulate(steps, initial=start)]
        sheet.line(joints, limb * length / 0.2, BLACK)
        return joints[-1]

    sheet.ellipse((neck.real - 0.02, 0.23 - head / 2), (head, head), BLACK)
    sheet.line([(neck.real, 0.28), (hip.real, hip.imag)], rng.uniform(0.1, 0.17), BLACK)
    if rng.happens(0.45):
        sheet.polygon([(neck.real, 0.26), (0.38, 0.66), (0.69, 0.64)], BLACK)
    draw_limb(hip, 0.21, rng.uniform(0.3, 1.1), rng.uniform(-0.2, 0.5))
    draw_limb(hip, 0.21, rng.uniform(-0.7, -0.1), rng.uniform(-1.6, -0.5))
    for side in (-1, 1):
        slopes = side * rng.uniform(0.5, 1.3), side * rng.uniform(0.2, 1.7)
        x, y = draw_limb(neck + 0.03j, 0.15, *slopes)
        if rng.happens(0.35):
            sheet.rectangle((x, y + 0.06), (rng.uniform(0.12, 0.18), 0.11), BLACK)
    return sheet.mask()


def _bicycle(rng: Rng, sheet: Painting | None = None) -> Pixels:
    sheet, tube, radius = sheet or Painting(), rng.log_uniform(0.012, 0.05), rng.uniform(0.16, 0.2)
    front, rear, crank = (0.21, 0.78), (0.79, 0.78), (rng.uniform(0.5, 0.57), 0.78)
    head, seat = (rng.uniform(0.28, 0.35), rng.uniform(0.48, 0.55)), (0.64, rng.uniform(0.48, 0.55))
    for x, y in (front, rear):
        rim = np.array([x - radius, y - radius, x + radius, y + radius]) * SIDE
        sheet.pen.ellipse(rim.tolist(), outline=BLACK, width=round(tube * SIDE))
    sheet.line([head, seat, rear, crank, head, front], tube, BLACK)
    sheet.line([crank, (seat[0] + 0.02, seat[1] - 0.06)], tube, BLACK)
    sheet.ellipse((seat[0] + 0.02, seat[1] - 0.07), (0.13, rng.uniform(0.025, 0.05)), BLACK)
    stem = head[0] + 0.025, head[1] - rng.uniform(0.06, 0.12)
    sheet.line([head, stem, (stem[0] + rng.uniform(-0.1, 0.12), stem[1])], tube, BLACK)
    return sheet.mask()


def _cyclist(rng: Rng) -> Pixels:
    sheet, limb = Painting(), rng.uniform(0.045, 0.08)
    hip, neck = (0.63, 0.46), (rng.uniform(0.42, 0.6), rng.uniform(0.17, 0.24))
    sheet.ellipse((neck[0] - 0.03, neck[1] - 0.09), (0.12, 0.13), BLACK)
    sheet.line([neck, hip], limb * rng.uniform(1.6, 2.4), BLACK)
    sheet.line([neck, (neck[0] - 0.08, 0.36), (0.33, 0.43)], limb * 0.7, BLACK)
    for knee, foot in (((0.46, 0.52), (0.48, 0.72)), ((0.53, 0.64), (0.57, 0.86))):
        sheet.line([hip, knee, foot], limb, BLACK)
    return _bicycle(rng, sheet)


def _cattle(rng: Rng) -> Pixels:
    sheet, depth, foot = Painting(), rng.uniform(0.24, 0.34), rng.uniform(0.72, 0.8)
    body = np.array([0.22, 0.3, 0.92, 0.3 + depth]) * SIDE
    sheet.pen.rounded_rectangle(body.round().tolist(), rng.randint(5, 16), BLACK)
    poll = 0.15, rng.uniform(0.3, 0.4)
    sheet.line([(0.34, 0.4), poll], rng.uniform(0.13, 0.2), BLACK)
    sheet.line([poll, (0.04, poll[1] + rng.uniform(0.03, 0.12))], 0.1, BLACK)
    sheet.line([poll, (poll[0] - rng.uniform(0, 0.05), poll[1] - 0.13)], 0.025, BLACK)
    stride, leg = rng.uniform(0, 0.07), rng.uniform(0.035, 0.065)
    for x in (0.33, 0.84):
        for side in (-1, 1):
            sheet.line([(x + side * 0.02, 0.5), (x + side * stride, foot)], leg, BLACK)
    sheet.ellipse((0.72, 0.3 + depth), (0.13, rng.uniform(0.02, 0.13)), BLACK)
    sheet.line([(0.9, 0.32), (0.96, 0.6)], 0.018, BLACK)
    return sheet.mask()


def _fence(rng: Rng) -> Pixels:
    sheet, count, height = Painting(), rng.randint(4, 7), rng.uniform(0.45, 0.75)
    half, point = rng.uniform(0.14, 0.3) / count, rng.uniform(0, 0.1)
    for post in range(count):
        x = 0.04 + 0.92 * (post + 0.5) / count
        corners = [(x - half, height), (x - half, point), (x, 0), (x + half, point)]
        sheet.polygon([*corners, (x + half, height)], BLACK)
    rail = rng.uniform(0.03, 0.08)
    for level in (rng.uniform(0.25, 0.42), rng.uniform(0.68, 0.85)):
        sheet.line([(0, level * height), (1, level * height)], rail, BLACK)
    return sheet.mask()


def _digger(rng: Rng) -> Pixels:
    sheet, limb = Painting(), rng.uniform(0.05, 0.09)
    hip, neck = (0.24, 0.52), (rng.uniform(0.34, 0.48), rng.uniform(0.25, 0.33))
    sheet.ellipse((neck[0] + 0.06, neck[1] - 0.09), (0.13, 0.13), BLACK)
    sheet.line([neck, hip], limb * rng.uniform(1.5, 2.1), BLACK)
    sheet.line([(rng.uniform(0.04, 0.14), 0.92), hip, (0.36, 0.68), (0.36, 0.92)], limb, BLACK)
    sheet.line([(0.18, 0.46), (0.2, neck[1]), neck, (neck[0] + 0.02, 0.62)], limb * 0.6, BLACK)
    sheet.line([(0.14, 0.44), (0.66, 0.78)], 0.03, BLACK)
    summit = rng.uniform(0.7, 0.8), rng.uniform(0.55, 0.72)
    sheet.polygon([(0.5, 0.92), (summit[0] - 0.05, summit[1] + 0.03), summit, (0.99, 0.92)], BLACK)
    return sheet.mask()


def _exclamation(rng: Rng) -> Pixels:
    sheet, top, dot = Painting(), rng.uniform(0.05, 0.13), rng.uniform(0.14, 0.22)
    foot, end = top * rng.uniform(0.3, 1), 0.95 - dot - rng.uniform(0.02, 0.08)
    sheet.ellipse((0.5, 0.1), (2 * top, 0.16), BLACK)
    sheet.polygon([(0.5 - top, 0.1), (0.5 + top, 0.1), (0.5 + foot, end), (0.5 - foot, end)], BLACK)
    sheet.ellipse((0.5, 0.98 - dot / 2), (dot, dot), BLACK)
    return sheet.mask()


def _zigzag(rng: Rng) -> Pixels:
    reach, fall = rng.uniform(0.3, 0.55), rng.uniform(-0.25, 0.35)
    path = [complex(-reach, 1.1), complex(-reach, 0.1 - fall), complex(reach, 0.1 + fall)]
    path.append(complex(reach, -1.1))
    for _ in range(rng.randint(1, 3)):  # Chaikin's corner cutting
        pairs = itertools.pairwise(path)
        path = [path[0], *(a + (b - a) * t for a, b in pairs for t in (0.2, 0.8)), path[-1]]
    tail = [point for point in path[:-1] if point.imag > -0.45]
    return arrows.arrow(rng, [*tail, path[-1]], headless=rng.happens(0.7))


def _bottleneck(rng: Rng) -> Pixels:
    sheet, kerb = Painting(), rng.uniform(0.08, 0.14)
    near, far, low = rng.uniform(0.2, 0.32), rng.uniform(0.09, 0.14), rng.uniform(0.55, 0.72)
    for side, start in ((-1, near), (1, rng.choice([near, far]))):
        edge = [(start, 0.98), (start, low), (far, low - rng.uniform(0.2, 0.3)), (far, 0.02)]
        sheet.line([(0.5 + side * x, y) for x, y in edge], kerb, BLACK)
    return sheet.mask()


def _circling(rng: Rng) -> Pixels:
    start, sweep = rng.uniform(0, math.tau), rng.uniform(1.45, 1.85)
    steps = (0, 0.12, 0.24, 0.36, 0.48, 0.6, 1)
    arcs = [
        [cmath.rect(1.1, start + third * math.tau / 3 + sweep * step) for step in steps]
        for third in range(3)
    ]
    return arrows.arrow(rng, *arcs, weight=rng.uniform(0.6, 1))


_DRAWN: dict[str, Callable[[Rng], Pixels]] = {
    "walker": _walker,
    "runner": _runner,
    "bicycle": _bicycle,
    "cyclist": _cyclist,
    "cattle": _cattle,
    "fence": _fence,
    "digger": _digger,
    "exclamation": _exclamation,
    "zigzag": _zigzag,
    "bottleneck": _bottleneck,
    "circling": _circling,
}
