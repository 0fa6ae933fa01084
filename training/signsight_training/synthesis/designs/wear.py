"""How a face differs from its drawing: another hand drew it, and it has stood outside for years."""

import cv2
import numpy as np

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs import paints
from signsight_training.synthesis.designs.painting import Painting
from signsight_training.synthesis.rng import Rng


def redrawn(mark: Pixels, rng: Rng) -> Pixels:
    """A pictogram with its parts a little moved, and its strokes bolder or finer."""
    pad = max(mark.shape[:2]) // 10 + 2
    moved = cv2.copyMakeBorder(mark, pad, pad, pad, pad, cv2.BORDER_CONSTANT, value=(0, 0, 0, 0))
    height, width = moved.shape[:2]
    cells, reach = rng.randint(3, 5), pad * rng.uniform(0.05, 0.42)
    coarse = np.frombuffer(rng.randbytes(2 * cells**2), np.int8).reshape(cells, cells, 2)
    shifts = cv2.resize(
        coarse * np.float32(reach / 128), (width, height), interpolation=cv2.INTER_CUBIC
    )
    moved = cv2.remap(moved, shifts, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
    if mark.ndim == 2 and rng.happens(0.55):
        kernel = np.ones((rng.randint(2, 3),) * 2, np.uint8)
        changed = (cv2.dilate if rng.happens(0.55) else cv2.erode)(moved, kernel)
        if cv2.mean(changed)[0] > 0.55 * cv2.mean(moved)[0]:  # fine lines must not vanish
            moved = changed
    return np.asarray(moved, np.uint8)


def worn(face: Painting, rng: Rng) -> Pixels:
    if rng.happens(0.14):
        _deface(face, rng)
    pixels = face.pixels()
    if rng.happens(0.16):
        # The sun takes red first: it lightens by how much redder than green it is.
        red, blue = rng.uniform(0.1, 0.85), rng.uniform(0, 0.35)
        r, g, b, alpha = cv2.split(pixels)
        redness, blueness = cv2.subtract(r, cv2.max(g, b)), cv2.subtract(b, r)
        bleach = cv2.addWeighted(redness, red, blueness, blue, 0)
        r = cv2.addWeighted(r, 1, bleach, 0.3, 0)
        b = cv2.addWeighted(b, 1, bleach, rng.uniform(0.6, 1), 0)
        pixels = np.asarray(cv2.merge([r, cv2.add(g, bleach), b, alpha]), np.uint8)
    if rng.happens(0.08):  # black ink goes grey
        pixels[..., :3] = np.maximum(pixels[..., :3], rng.randint(50, 130))
    return pixels


def _deface(face: Painting, rng: Rng) -> None:
    """Stickers and scrawls, too small to change what it says."""
    alpha = face.image.getchannel("A")
    for _ in range(rng.randint(1, 4)):
        x, y = rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.9)
        colour = rng.choice([paints.WHITE, paints.BLACK, paints.grey(rng), rng.colour()])
        if rng.happens(0.7):
            largest = 0.1 if abs(y - 0.5) < 0.22 else 0.18
            size = rng.uniform(0.04, largest), rng.uniform(0.04, largest)
            rng.choice([face.rectangle, face.ellipse])((x, y), size, colour)
        else:
            scrawl = [(x + rng.gauss(0, 0.07), y + rng.gauss(0, 0.05)) for _ in range(6)]
            face.line(scrawl, rng.uniform(0.005, 0.015), colour)
    face.image.putalpha(alpha)
