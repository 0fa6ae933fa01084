"""Decoded pictures to upright RGB arrays, with as few whole copies as can be."""

import struct
from typing import cast

import cv2
import numpy as np
from PIL import Image

from signsight_core.detection import Pixels

ORIENTATION_TAG = 0x0112

_STRIP_PIXELS = 2**18
# EXIF's orientations, as whether to transpose and then OpenCV's code for a flip.
_STEPS: dict[object, tuple[bool, int | None]] = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


def to_rgb(image: Image.Image) -> Pixels:
    """A strip at a time. Converting it whole would make three more copies."""
    image.load()
    width, height = image.size
    pixels, rows = np.empty((height, width, 3), np.uint8), max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(height, top + rows)))
        if strip.mode.startswith("I"):  # converting 16-bit grey would clip it to white
            strip = Image.fromarray((np.asarray(strip) >> 8).astype(np.uint8))
        pixels[top : top + rows] = np.asarray(strip.convert("RGB"))
    return pixels


def orientation_in(exif: bytes) -> object:
    """EXIF's number for it. A block that cannot be read turns nothing."""
    if not exif:
        return None
    tags = Image.Exif()
    try:
        tags.load(exif)
        return tags.get(ORIENTATION_TAG)
    except (OSError, ValueError, SyntaxError, struct.error):
        return None


def is_turned(orientation: object) -> bool:
    return orientation in _STEPS


def turn_upright(pixels: Pixels, orientation: object) -> Pixels:
    """It may overwrite `pixels`."""
    transposes, flip = _STEPS.get(orientation, (False, None))
    if transposes:
        pixels = cast(Pixels, cv2.transpose(pixels))
    return pixels if flip is None else cast(Pixels, cv2.flip(pixels, flip, dst=pixels))
