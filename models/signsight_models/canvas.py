"""Fits frames of any shape onto the few input shapes that the finder is prepared for."""

from functools import lru_cache
from typing import NamedTuple

from signsight_core.detection import Size

_SHORT_SIDE_FIFTHS = (3, 4, 5)  # room for 16:9, 4:3 and square frames


class Placement(NamedTuple):
    """The frame is scaled to `scaled` and drawn in the canvas's top left corner."""

    canvas: Size
    scaled: Size


def canvases(long_side: int) -> list[Size]:
    """Every canvas shape, the smallest first."""
    shorts = [long_side * fifths // 5 for fifths in _SHORT_SIDE_FIFTHS]
    both_ways = (
        size for short in shorts for size in (Size(long_side, short), Size(short, long_side))
    )
    return list(dict.fromkeys(both_ways))


@lru_cache(maxsize=256)
def place(frame: Size, long_side: int) -> Placement:
    scale = long_side / max(frame)
    scaled = Size(max(1, round(frame.width * scale)), max(1, round(frame.height * scale)))
    canvas = next(
        canvas
        for canvas in canvases(long_side)
        if canvas.width >= scaled.width and canvas.height >= scaled.height
    )
    return Placement(canvas, scaled)
