"""WebP files. Pillow keeps five copies of one while it decodes, so OpenCV does that."""

from dataclasses import dataclass

import cv2
import numpy as np

from signsight_core.detection import Pixels

_MOST_CHUNKS = 10_000


@dataclass(frozen=True, slots=True)
class Header:
    width: int
    height: int
    bytes_a_pixel: int
    """What decoding it takes."""
    exif: bytes


def is_webp(data: bytes) -> bool:
    return data.startswith(b"RIFF") and data[8:12] == b"WEBP"


def read_header(data: bytes) -> Header:
    """Raises ValueError if it is damaged."""

    def number(start: int, length: int) -> int:
        return int.from_bytes(data[start : start + length], "little")

    kind = data[12:16]
    if len(data) < 8 + number(4, 4):
        raise ValueError("the file ends early")
    if kind == b"VP8 ":
        return Header(number(26, 2) & 0x3FFF, number(28, 2) & 0x3FFF, 4, b"")
    if kind == b"VP8L":
        sides = number(21, 4)
        has_alpha = sides >> 28 & 1
        return Header((sides & 0x3FFF) + 1, (sides >> 14 & 0x3FFF) + 1, 7 + 4 * has_alpha, b"")
    if kind != b"VP8X":
        raise ValueError("its header is incomplete")
    place, exif = 12, b""
    for _ in range(_MOST_CHUNKS):
        length = number(place + 4, 4)
        if data.startswith(b"EXIF", place):
            exif = data[place + 8 : place + 8 + length]
        if exif or (place := place + 8 + length + length % 2) >= len(data):
            break
    is_animated, has_alpha = number(20, 1) & 2, number(20, 1) & 16
    cost = 19 if is_animated else 12 if has_alpha else 7
    return Header(number(24, 3) + 1, number(27, 3) + 1, cost, exif)


def decode(data: bytes) -> Pixels:
    """As it is stored, not yet upright. Raises ValueError if it is damaged."""
    flags = cv2.IMREAD_COLOR_BGR | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels), np.uint8)
