"""A few of a track's boxes, spread over its approach, from which its position is worked out."""

import math
from typing import NamedTuple

from signsight_core.detection import Box

MOST_VIEWS = 12  # fitting more wakes BLAS's threads, which then spin on the detector's cores

_STEP = 0.1  # seconds


class View(NamedTuple):
    """Lengths are shares of the frame's width, from the frame's middle."""

    time: float
    x: float
    y: float
    height: float
    """Unlike its width, this does not depend on which way the sign is turned."""

    @classmethod
    def of(cls, box: Box, time: float, width: int, height: int) -> "View":
        x1, y1, x2, y2 = box
        return cls(
            time,
            (x1 + x2 - width) / 2 / width,
            (y1 + y2 - height) / 2 / width,
            max(y2 - y1, 1) / width,
        )


def extend_trail(trail: list[View], view: View) -> None:
    """Keeps the first view and the last. Those between thin out where the sign grew least."""
    if len(trail) >= 2 and trail[-1].time - trail[-2].time < _STEP:
        trail.pop()
    trail.append(view)
    if len(trail) > MOST_VIEWS:
        growths = [
            abs(math.log(after.height / before.height))
            for before, after in zip(trail, trail[2:-1], strict=False)
        ]
        del trail[1 + growths.index(min(growths))]
