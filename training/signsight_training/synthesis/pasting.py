"""Puts a sprite into a picture, turned, weathered and lit like a sign on the road."""

import math

import cv2
import numpy as np

from signsight_core.detection import Box, Floats, Pixels
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.sprite import Sprite

_LUMA = np.full((3, 3), 1 / 3, np.float32)
_UNIT = np.eye(3, dtype=np.float32)


def paste(
    picture: Pixels,
    sprite: Sprite,
    centre: tuple[float, float],
    size: float,
    chance: Chance,
    *,
    mirror: bool = False,
) -> Box:
    """Draw into `picture`, about `size` px tall. The returned box may reach past the edges."""
    level = sprite.level_for(size)
    height, width = level.shape[:2]
    view = _viewpoint(width / height, size, chance, mirror=mirror)
    outline = cv2.perspectiveTransform((sprite.hull - 0.5)[None], view)[0] + centre
    (x1, y1), (x2, y2) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    left, top = max(0, int(x1) - 1), max(0, int(y1) - 1)
    behind = picture[top : max(0, int(y2) + 2), left : max(0, int(x2) + 2)]
    if behind.size:
        if chance.happens(0.6):
            _draw_pole(picture, centre, size, chance)
        from_level = [
            [1 / width, 0, 0.5 / width - 0.5],
            [0, 1 / height, 0.5 / height - 0.5],
            [0, 0, 1],
        ]
        to_patch = [[1, 0, centre[0] - left - 0.5], [0, 1, centre[1] - top - 0.5], [0, 0, 1]]
        face = cv2.warpPerspective(
            level, np.array(to_patch) @ view @ from_level, behind.shape[1::-1]
        )
        _blend(behind, face.astype(np.float32), sprite, chance)
    return x1, y1, x2, y2


def _viewpoint(aspect: float, size: float, chance: Chance, *, mirror: bool) -> Floats:
    """A homography from the unit square about the origin to pixels."""
    # Oblique views and resized frames narrow a sign far more often than they widen it.
    squeeze = chance.uniform(0.88, 1.08) if chance.happens(0.55) else chance.log_uniform(0.45, 1.0)
    if chance.happens(0.06):
        squeeze = chance.uniform(1.1, 1.7)
    roll = math.radians(max(-18, min(18, chance.gauss(0, chance.choice([2, 3, 8])))))
    tall = size / max(1, aspect) ** 0.5
    wide, shear = tall * aspect * (-1 if mirror else 1), chance.gauss(0, 0.05)
    cos, sin = math.cos(roll), math.sin(roll)
    return np.array(
        [
            [wide * cos * squeeze, -tall * sin * squeeze, 0],
            [wide * (sin + shear), tall * cos, 0],
            [chance.gauss(0, 0.05), chance.gauss(0, 0.04), 1],
        ],
        np.float32,
    )


def _draw_pole(picture: Pixels, centre: tuple[float, float], size: float, chance: Chance) -> None:
    x, y = centre
    foot = round(x + chance.gauss(0, 0.08) * size), round(y + size * chance.uniform(1.5, 4))
    grey = int(min(220, cv2.mean(picture[::8, ::8])[1] * chance.uniform(0.3, 1.6)))
    thickness = max(1, round(size * chance.uniform(0.05, 0.11)))
    cv2.line(picture, (round(x), round(y)), foot, (grey, grey, grey), thickness, cv2.LINE_AA)


def _blend(behind: Pixels, face: Floats, sprite: Sprite, chance: Chance) -> None:
    surround = sum(cv2.mean(behind)[:3]) / 3
    brightness = min(280, max(50, (50 + surround) * chance.log_uniform(0.42, 2.2)))
    if chance.happens(0.07):  # against the light
        brightness = chance.uniform(28, 65)
    if chance.happens(0.12):  # in the sun, or in the headlights
        brightness = chance.log_uniform(190, 420)
    gain = min(brightness / sprite.brightest, 3)
    saturation = chance.uniform(0.45, 1.05) if sprite.drawn else chance.uniform(0.8, 1.5)
    haze = chance.uniform(0.02, 0.4) * chance.random() + 0.04 if sprite.drawn else 0
    tint = np.array([[chance.gauss(1, 0.06)], [chance.gauss(1, 0.03)], [chance.gauss(1, 0.08)]])
    colour = np.empty((3, 4), np.float32)
    colour[:, :3] = (_UNIT * saturation + _LUMA * (1 - saturation)) * (1 - haze)
    colour[:, 3] = haze  # times alpha, which the colours are multiplied by already
    lit = np.asarray(cv2.transform(face, colour * tint * gain), np.float32)
    alpha = face[..., 3:] / np.float32(255)
    if chance.happens(0.45):
        lit *= _blotches(face, chance, cells=chance.randint(2, 5)) * chance.uniform(0.2, 0.8) + 0.65
    if chance.happens(0.1):
        _obscure(lit, alpha, chance)
    behind[:] = np.clip(behind * (1 - alpha) + lit, 0, 255)


def _blotches(like: Floats, chance: Chance, cells: int) -> Floats:
    coarse = np.frombuffer(chance.randbytes(cells * cells), np.uint8).reshape(cells, cells)
    smooth = cv2.resize(coarse.astype(np.float32) / 255, like.shape[1::-1])
    return np.asarray(smooth, np.float32)[..., None]


def _obscure(lit: Floats, alpha: Floats, chance: Chance) -> None:
    """Leaves or a pole in front of the rim. The middle stays clear, so the label stays true."""
    height, width = alpha.shape[:2]
    angle = chance.uniform(0, math.tau)
    centre = (
        round(width * (0.5 + 0.48 * math.cos(angle))),
        round(height * (0.5 + 0.48 * math.sin(angle))),
    )
    axes = round(width * chance.uniform(0.06, 0.22)), round(height * chance.uniform(0.08, 0.25))
    for layer in (lit, alpha):
        cv2.ellipse(layer, centre, axes, 0, 0, 360, (0, 0, 0), cv2.FILLED)
