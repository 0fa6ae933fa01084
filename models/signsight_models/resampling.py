"""Resizing and cropping on the CPU. Training uses these too, so it sees what serving sees."""

import math
from typing import cast

import cv2
import numpy as np

from signsight_models.detection import Box, Pixels

PADDING_GREY = 114
_MOST_SAMPLES = 8


def resize(picture: Pixels, width: int, height: int, into: Pixels | None = None) -> Pixels:
    """Scale without aliasing. Exact halvings and one bilinear step beat INTER_AREA severalfold."""
    while picture.shape[1] > 2.5 * width and picture.shape[0] > 2.5 * height:
        half = (picture.shape[1] // 2, picture.shape[0] // 2)
        picture = cast(Pixels, cv2.resize(picture, half))
    return cast(Pixels, cv2.resize(picture, (width, height), dst=into))


def cut_crop(picture: Pixels, box: Box, side: int) -> Pixels:
    """Stretch `box` to a square, to a fraction of a pixel. Past the edge, the edge repeats."""
    x1, y1, x2, y2 = box
    samples = min(max(1, math.ceil(max(x2 - x1, y2 - y1) / side - 0.25)), _MOST_SAMPLES)
    fine = side * samples
    step_x, step_y = (x2 - x1) / fine, (y2 - y1) / fine
    to_source = np.array([[step_x, 0, x1 + step_x / 2 - 0.5], [0, step_y, y1 + step_y / 2 - 0.5]])
    crop = cv2.warpAffine(
        picture,
        to_source,
        (fine, fine),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if samples > 1:
        crop = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
    return cast(Pixels, crop)
