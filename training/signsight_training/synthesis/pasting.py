"""Puts a sprite into a picture, turned, weathered and lit like a sign on the road."""

import math

import cv2
import numpy as np

from signsight_core.detection import Box, Floats, Pixels
from signsight_core.geometry import widen
from signsight_training.synthesis.designs import paints
from signsight_training.synthesis.designs.lettering import place_name
from signsight_training.synthesis.rng import Rng
from signsight_training.synthesis.sprite import Sprite

_LUMA = np.full((3, 3), 1 / 3, np.float32)
_UNIT = np.eye(3, dtype=np.float32)
_ON_TRESTLES = ("road_work", "danger", "road_narrows", "uneven_road", "slippery_road")


def paste(
    picture: Pixels,
    sprite: Sprite,
    centre: tuple[float, float],
    size: float,
    rng: Rng,
    *,
    mirror: bool = False,
    on_board: bool = False,
    must_be_legible: bool = True,
) -> Box:
    """Draw into `picture`, about `size` px tall. The returned box may reach past the edges."""
    level = sprite.level_for(size)
    height, width = level.shape[:2]
    # Warnings stand on trestles at road works. An arrow that leaned so far would say another thing.
    leans = sprite.label in _ON_TRESTLES and rng.happens(0.15)
    view = _viewpoint(width / height, size, rng, mirror=mirror, leans=leans)
    outline = cv2.perspectiveTransform((sprite.hull - 0.5)[None], view)[0] + centre
    (x1, y1), (x2, y2) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    left, top = max(0, int(x1) - 1), max(0, int(y1) - 1)
    behind = picture[top : max(0, int(y2) + 2), left : max(0, int(x2) + 2)]
    if behind.size:
        if rng.happens(0.6):
            _draw_pole(picture, centre, size, rng)
        if on_board:
            _draw_board(picture, (x1, y1, x2, y2), rng)
        from_level = [
            [1 / width, 0, 0.5 / width - 0.5],
            [0, 1 / height, 0.5 / height - 0.5],
            [0, 0, 1],
        ]
        to_patch = [[1, 0, centre[0] - left - 0.5], [0, 1, centre[1] - top - 0.5], [0, 0, 1]]
        face = cv2.warpPerspective(
            level, np.array(to_patch) @ view @ from_level, behind.shape[1::-1]
        )
        if not must_be_legible and rng.happens(0.5):  # or its sharp edge would give it away
            face = cv2.GaussianBlur(face, (3, 3), rng.uniform(0.35, 0.75))
        light = _light_of_the_place if not must_be_legible and rng.happens(0.55) else _any_light
        _blend(behind, face.astype(np.float32), light(behind, sprite, rng), rng)
    return x1, y1, x2, y2


def _viewpoint(aspect: float, size: float, rng: Rng, *, mirror: bool, leans: bool) -> Floats:
    """A homography from the unit square about the origin to pixels."""
    # Oblique views and resized frames narrow a sign far more often than they widen it.
    squeeze = rng.uniform(0.88, 1.08) if rng.happens(0.55) else rng.log_uniform(0.45, 1.0)
    if rng.happens(0.06):
        squeeze = rng.uniform(1.1, 1.7)
    roll = math.radians(max(-18, min(18, rng.gauss(0, rng.choice([2, 3, 8])))))
    if leans:
        roll = math.radians(rng.uniform(-27, 27))
    tall = size / max(1, aspect) ** 0.5
    wide, shear = tall * aspect * (-1 if mirror else 1), rng.gauss(0, 0.05)
    cos, sin = math.cos(roll), math.sin(roll)
    return np.array(
        [
            [wide * cos * squeeze, -tall * sin * squeeze, 0],
            [wide * (sin + shear), tall * cos, 0],
            [rng.gauss(0, 0.05), rng.gauss(0, 0.04), 1],
        ],
        np.float32,
    )


def _draw_pole(picture: Pixels, centre: tuple[float, float], size: float, rng: Rng) -> None:
    x, y = centre
    foot = round(x + rng.gauss(0, 0.08) * size), round(y + size * rng.uniform(1.5, 4))
    grey = int(min(220, cv2.mean(picture[::8, ::8])[1] * rng.uniform(0.3, 1.6)))
    thickness = max(1, round(size * rng.uniform(0.05, 0.11)))
    cv2.line(picture, (round(x), round(y)), foot, (grey, grey, grey), thickness, cv2.LINE_AA)


def _draw_board(picture: Pixels, box: Box, rng: Rng) -> None:
    """The yellow, white or dark panel that makes a sign stand out."""
    bright = [paints.yellow(rng), paints.lime(rng), paints.WHITE, paints.WHITE]
    paint = rng.choice([*bright, paints.blue(rng), paints.grey(rng, 10, 160)])
    light = min(1, (60 + cv2.mean(picture[::8, ::8])[1]) * rng.uniform(0.7, 1.5) / 255)
    x1, y1, x2, y2 = (round(edge) for edge in widen(box, rng.log_uniform(0.06, 0.6)))
    ink, line = [level * light for level in paints.ink_on(paint)], (box[3] - box[1]) * 0.3
    rows = rng.choice([0, 0, 2, 3, 4])  # of a notice, below the sign
    corner = x2, round(y2 + rows * line)
    cv2.rectangle(picture, (x1, y1), corner, [level * light for level in paint], cv2.FILLED)
    if rng.happens(0.5):
        cv2.rectangle(picture, (x1, y1), corner, ink, max(1, round(line / 10)))
    for row in range(rows):
        start = round(box[0]), round(box[3] + (row + 1) * line)
        cv2.putText(picture, place_name(rng)[:7], start, cv2.FONT_HERSHEY_SIMPLEX, line / 34, ink)


def _any_light(behind: Pixels, sprite: Sprite, rng: Rng) -> Floats:
    """The 3x4 matrix that takes the sprite's RGBA to its colours in the picture."""
    surround = sum(cv2.mean(behind)[:3]) / 3
    brightness = min(280, max(50, (50 + surround) * rng.log_uniform(0.42, 2.2)))
    if rng.happens(0.07):  # against the light
        brightness = rng.uniform(28, 65)
    elif rng.happens(0.12):  # in the same shade or haze as what is behind it
        brightness = (16 + surround) * rng.log_uniform(0.7, 1.6)
    if rng.happens(0.12):  # in the sun, or in the headlights
        brightness = rng.log_uniform(190, 420)
    gain = min(brightness / sprite.brightest, 3)
    saturation = rng.uniform(0.45, 1.05) if sprite.drawn else rng.uniform(0.8, 1.5)
    haze = rng.uniform(0.02, 0.4) * rng.random() + 0.04 if sprite.drawn else 0
    tint = np.array([[rng.gauss(1, 0.06)], [rng.gauss(1, 0.03)], [rng.gauss(1, 0.08)]])
    return np.asarray(_faded(saturation, haze) * tint * gain, np.float32)


def _light_of_the_place(behind: Pixels, sprite: Sprite, rng: Rng) -> Floats:
    """With the black, the cast and about the contrast of what is behind it. It may burn out."""
    mean = np.array(cv2.mean(behind)[:3])[:, None]
    surround, black = mean.mean(), min(70, float(behind[..., 1].min()) * rng.uniform(0.6, 1))
    span = (surround - black + 8) * rng.log_uniform(0.9, 3.5)
    if surround >= 110:  # the sky or a wall says little of how the sign is lit
        span = rng.log_uniform(40, 520)
    tint = ((mean + 25) / (surround + 25)) ** rng.uniform(0, 0.6)
    tint *= [[rng.gauss(1, 0.05)], [1], [rng.gauss(1, 0.06)]]
    saturation = rng.uniform(0.35, 0.95) if sprite.drawn else rng.uniform(0.7, 1.2)
    colour = _faded(saturation, haze=rng.uniform(0.05, 0.3) if sprite.drawn else 0)
    colour *= min(span / sprite.brightest, 3)
    colour[:, 3] += black / 255
    return np.asarray(colour * tint, np.float32)


def _faded(saturation: float, haze: float) -> Floats:
    colour = np.empty((3, 4), np.float32)
    colour[:, :3] = (_UNIT * saturation + _LUMA * (1 - saturation)) * (1 - haze)
    colour[:, 3] = haze  # times alpha, which the colours are multiplied by already
    return colour


def _blend(behind: Pixels, face: Floats, light: Floats, rng: Rng) -> None:
    lit = np.asarray(cv2.transform(face, light), np.float32)
    alpha = face[..., 3:] / np.float32(255)
    if rng.happens(0.45):
        lit *= _blotches(face, rng, cells=rng.randint(2, 5)) * rng.uniform(0.2, 0.8) + 0.65
    if rng.happens(0.08):  # a shadow's edge
        lit *= np.where(_blotches(face, rng, rng.randint(2, 7)) > 0.5, rng.uniform(0.4, 0.8), 1)
    if len(lit) > 36 and rng.happens(0.06):
        _cross_with_twigs(lit, rng)
    if rng.happens(0.1):
        _obscure(lit, alpha, rng)
    behind[:] = np.clip(behind * (1 - alpha) + lit, 0, 255)


def _blotches(like: Floats, rng: Rng, cells: int) -> Floats:
    coarse = np.frombuffer(rng.randbytes(cells * cells), np.uint8).reshape(cells, cells)
    smooth = cv2.resize(coarse.astype(np.float32) / 255, like.shape[1::-1])
    return np.asarray(smooth, np.float32)[..., None]


def _cross_with_twigs(lit: Floats, rng: Rng) -> None:
    height, width = lit.shape[:2]
    for _ in range(rng.randint(1, 1 + height // 12)):
        start, end = ((rng.randrange(width), rng.randrange(height)) for _ in range(2))
        cv2.line(lit, start, end, (0, 0, 0))


def _obscure(lit: Floats, alpha: Floats, rng: Rng) -> None:
    """Leaves or a pole in front of the rim. The middle stays clear, so the label stays true."""
    height, width = alpha.shape[:2]
    angle = rng.uniform(0, math.tau)
    centre = (
        round(width * (0.5 + 0.48 * math.cos(angle))),
        round(height * (0.5 + 0.48 * math.sin(angle))),
    )
    axes = round(width * rng.uniform(0.06, 0.22)), round(height * rng.uniform(0.08, 0.25))
    for layer in (lit, alpha):
        cv2.ellipse(layer, centre, axes, 0, 0, 360, (0, 0, 0), cv2.FILLED)
