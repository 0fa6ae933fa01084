"""Resizing and cropping on the CPU. Training uses these too, so it sees what serving sees."""

import math
from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from signsight_core.detection import Box, Pixels, Size

PADDING_GREY = 114
MOST_SAMPLES = 8


def resize(picture: Pixels, width: int, height: int, into: Pixels | None = None) -> Pixels:
    """Scale without aliasing. Exact halvings and one bilinear step beat INTER_AREA severalfold."""
    for half in halvings(Size(picture.shape[1], picture.shape[0]), Size(width, height)):
        picture = cast(Pixels, cv2.resize(picture, half))
    return cast(Pixels, cv2.resize(picture, (width, height), dst=into))


def cut_crop(picture: Pixels, box: Box, side: int) -> Pixels:
    """Stretch `box` to a square, to a fraction of a pixel. Past the edge, the edge repeats."""
    x1, y1, x2, y2 = box
    samples = samples_for(box, side)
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


def samples_for(box: Box, side: int) -> int:
    """How many bilinear samples a crop's pixel averages each way, so that it does not alias."""
    x1, y1, x2, y2 = box
    return min(max(1, math.ceil(max(x2 - x1, y2 - y1) / side - 0.25)), MOST_SAMPLES)


def halvings(source: Size, target: Size) -> Iterator[Size]:
    """The sizes to pass through before the last bilinear step."""
    while source.width > 2.5 * target.width and source.height > 2.5 * target.height:
        source = Size(source.width // 2, source.height // 2)
        yield source
