"""Things that are mistaken for signs: traffic lights, brake lights, barriers and shields."""

import cv2
import numpy as np

from signsight_core.detection import Box, Pixels
from signsight_training.synthesis.rng import Rng

_LAMPS = (
    (255, 30, 20),
    (255, 30, 20),
    (255, 70, 40),
    (255, 160, 30),
    (240, 240, 255),
    (40, 255, 190),
)


def draw_clutter(picture: Pixels, centre: tuple[float, float], size: float, rng: Rng) -> Box:
    """Draw one into `picture`, and return the box that a finder might put on it."""
    x, y, radius = round(centre[0]), round(centre[1]), max(2, round(size / 2))
    rng.choice([_lamp, _lamp, _traffic_light, _barrier, _plate])(picture, x, y, radius, rng)
    return x - radius, y - radius, x + radius, y + radius


def _lamp(picture: Pixels, x: int, y: int, radius: int, rng: Rng) -> None:
    top, left = max(0, y - 2 * radius), max(0, x - 2 * radius)
    patch = picture[top : max(0, y + 2 * radius), left : max(0, x + 2 * radius)]
    if not patch.size:
        return
    glow, centre = np.zeros_like(patch), (x - left, y - top)
    axes = round(radius * rng.uniform(0.7, 1.1)), round(radius * rng.uniform(0.6, 1))
    cv2.ellipse(glow, centre, axes, 0, 0, 360, rng.choice(_LAMPS), cv2.FILLED)
    if rng.happens(0.7):  # the burnt-out middle, which passes for a no-entry bar
        core = round(radius * rng.uniform(0.2, 0.6)), round(radius * rng.uniform(0.2, 0.55))
        hot = 255, rng.randint(150, 255), rng.randint(80, 240)
        cv2.ellipse(glow, centre, core, 0, 0, 360, hot, cv2.FILLED)
    spread = max(2, round(radius * rng.uniform(0.2, 0.7)))
    blurred = cv2.blur(cv2.blur(glow, (spread, spread)), (spread, spread))
    patch[:] = cv2.addWeighted(patch, 1, blurred, rng.uniform(0.8, 1.6), 0)


def _traffic_light(picture: Pixels, x: int, y: int, radius: int, rng: Rng) -> None:
    half = round(radius * rng.uniform(1.0, 1.5))
    cv2.rectangle(picture, (x - half, y - half), (x + half, y + 4 * half), rng.colour(5, 35), -1)
    if rng.happens(0.5):
        cv2.circle(picture, (x, y), round(radius * 0.85), rng.choice(_LAMPS), -1, cv2.LINE_AA)
    _lamp(picture, x, y, radius, rng)


def _barrier(picture: Pixels, x: int, y: int, radius: int, rng: Rng) -> None:
    light = rng.uniform(0.4, 1)
    stripes = np.array([(245, rng.randint(20, 120), 25), (240, 240, 235)]) * light
    half, band = round(radius * rng.uniform(0.5, 1)), radius * rng.uniform(0.35, 0.8)
    slant = rng.choice([0, 0, 1, -1]) * half * 0.7
    for index in range(-rng.randint(1, 3), rng.randint(2, 4)):
        top = y + (index - 0.5) * band
        corners = [(x - half, top - slant), (x + half, top + slant)]
        corners += [(x + half, top + slant + band), (x - half, top - slant + band)]
        colour = stripes[(index + 1) % 2].tolist()
        cv2.fillConvexPoly(picture, np.array(corners, np.int32), colour, cv2.LINE_AA)


def _plate(picture: Pixels, x: int, y: int, radius: int, rng: Rng) -> None:
    """Route numbers, shop signs and adverts: digits and letters on the wrong ground."""
    ground = rng.choice([(20, 60, 160), (15, 110, 70), (235, 235, 235), rng.colour()])
    ink = (15, 15, 15) if sum(ground) > 420 else (240, 240, 240)
    wide = round(radius * rng.uniform(0.9, 1.8))
    cv2.rectangle(picture, (x - wide, y - radius), (x + wide, y + radius), ground, cv2.FILLED)
    text = rng.choice([str(rng.randint(1, 13) * 10), str(rng.randint(1, 199)), "SHOP", "P"])
    scale = min(radius / 22, wide / 11 / len(text))
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 2)
    origin = x - width // 2, y + height // 2
    cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 2, cv2.LINE_AA)
