"""What weather, lenses, sensors and codecs do to a picture."""

import math
from typing import cast

import cv2
import numpy as np
import simplejpeg

from signsight_core.detection import Pixels
from signsight_training.synthesis.rng import Rng

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
LARGEST_SIDE = 1360
"""Of a picture that can be recorded."""
_NOISE = np.random.default_rng(0).normal(0, 16, (LARGEST_SIDE, LARGEST_SIDE, 3)).astype(np.int8)


def nightfall(picture: Pixels, rng: Rng) -> Pixels:
    street_light = np.array([1, rng.uniform(0.7, 1), rng.uniform(0.45, 1.15)])
    curve = _LEVELS ** rng.uniform(1.2, 2.4) * rng.uniform(0.12, 0.45) * street_light
    return cast(Pixels, cv2.LUT(picture, (curve * 255).astype(np.uint8)))


def weather(picture: Pixels, rng: Rng) -> Pixels:
    """Now and then, drops on the windscreen or the sun's glare across it."""
    if not rng.happens(0.1):
        return picture
    height, width = picture.shape[:2]
    if rng.happens(0.5):
        cells = np.frombuffer(rng.randbytes(9), np.uint8).reshape(3, 3) / 255
        glare = cv2.resize(cells**3 * rng.uniform(40, 150), (width, height))
        return cast(Pixels, cv2.add(picture, cv2.merge([glare.astype(np.uint8)] * 3)))
    wet = np.zeros((height, width), np.float32)
    for _ in range(rng.randint(1, 3 + height * width // 3000)):
        centre, reach = (rng.randrange(width), rng.randrange(height)), min(12, height // 7)
        axes = rng.randint(1, 1 + reach), rng.randint(1, 2 + reach)
        cv2.ellipse(wet, centre, axes, 0, 0, 360, rng.uniform(0.4, 0.9), cv2.FILLED)
    wet = np.asarray(cv2.blur(wet, (3, 3)), np.float32)
    smeared = cv2.convertScaleAbs(cv2.blur(picture, (7, 7)), beta=rng.uniform(0, 25))
    return cast(Pixels, cv2.blendLinear(picture, smeared, 1 - wet, wet))


def expose(picture: Pixels, rng: Rng) -> Pixels:
    """Another exposure, white balance and contrast; sometimes fog or a dirty windscreen."""
    balance = np.array([rng.gauss(1, 0.06), 1, rng.gauss(1, 0.08)], np.float32)
    curve = _LEVELS ** rng.log_uniform(0.65, 1.4) * (rng.log_uniform(0.65, 1.45) * balance)
    if rng.happens(0.04):  # metered for the shade, so that whatever the sun is on burns out
        curve = curve * rng.uniform(1.3, 2)
    elif rng.happens(0.2):
        veil = rng.uniform(0.05, 0.6)
        curve = curve * (1 - veil) + veil * rng.uniform(0.3, 0.9)
    exposed = cv2.LUT(picture, (np.minimum(curve, 1) * 255).astype(np.uint8))
    if rng.happens(0.3):
        vivid = rng.uniform(0.6, 1.7)
        exposed = cv2.transform(exposed, np.eye(3) * vivid + (1 - vivid) / 3)
    return cast(Pixels, exposed)


def record(picture: Pixels, rng: Rng, blur: float) -> Pixels:
    """Blur by up to `blur` px (as a standard deviation), sharpen, add noise and compress."""
    seen: cv2.typing.MatLike = picture
    if rng.happens(0.55):
        seen = cv2.GaussianBlur(seen, (0, 0), rng.uniform(0.3, max(0.4, blur)))
    elif rng.happens(0.4):
        seen = cv2.filter2D(seen, -1, _streak(rng.uniform(1, 1 + 3.5 * blur), rng))
    if rng.happens(0.3):  # dashcams sharpen until edges ring
        amount = rng.uniform(0.4, 1.8)
        soft = cv2.GaussianBlur(seen, (5, 5), rng.uniform(0.8, 1.8))
        seen = cv2.addWeighted(seen, 1 + amount, soft, -amount, 0)
    if rng.happens(0.5):
        height, width = seen.shape[:2]
        top, left = (rng.randint(0, LARGEST_SIDE - side) for side in (height, width))
        grain = _NOISE[top : top + height, left : left + width]
        strength = rng.uniform(0.05, 0.45) * min(1, 0.25 + cv2.mean(seen)[1] / 128)
        seen = cv2.addWeighted(seen, 1, grain, strength, 0, dtype=cv2.CV_8U)
    if rng.happens(0.65):
        quality = rng.randint(22, 92)
        seen = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(seen, quality, colorsubsampling="420"))
        if quality < 50 and rng.happens(0.5):  # video codecs smooth their blocks' edges
            seen = cv2.addWeighted(seen, 0.4, cv2.medianBlur(seen, 3), 0.6, 0)
    return cast(Pixels, seen)


def _streak(length: float, rng: Rng) -> cv2.typing.MatLike:
    reach, angle = math.ceil(length / 2), rng.gauss(0, 0.7)
    dx, dy = round(math.cos(angle) * length / 2), round(math.sin(angle) * length / 2)
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    cv2.line(kernel, (reach - dx, reach - dy), (reach + dx, reach + dy), 1.0)
    kernel /= kernel.sum()
    return kernel
