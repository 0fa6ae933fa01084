"""The geometry of the report's pictures, in SVG units."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from signsight_drives.gps.route import Position

WIDTH = 1000
MAP_HEIGHT = 420
MARKER = 34

_MAP_MARGIN = 60
_SMALLEST_SPAN = 50.0  # metres
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_MOST_TICKS = 6
_NEIGHBOURS = ((1, 0), (-1, 0), (0, -1), (0, 1), (1, 1), (-1, -1), (1, -1), (-1, 1))


class Point(NamedTuple):
    x: float
    y: float


class Map:
    """North is up. A drive is too short for the Earth's curve to matter."""

    def __init__(self, positions: Sequence[Position]) -> None:
        self._origin = positions[0]
        easts, norths = zip(*map(self._origin.metres_to, positions), strict=True)
        self._middle = (min(easts) + max(easts)) / 2, (min(norths) + max(norths)) / 2
        self._scale = min(
            (side - 2 * _MAP_MARGIN) / max(max(metres) - min(metres), _SMALLEST_SPAN)
            for side, metres in ((WIDTH, easts), (MAP_HEIGHT, norths))
        )
        self._taken: set[tuple[int, int]] = set()

    def point(self, position: Position) -> Point:
        east, north = self._origin.metres_to(position)
        return Point(
            round(WIDTH / 2 + (east - self._middle[0]) * self._scale, 1),
            round(MAP_HEIGHT / 2 - (north - self._middle[1]) * self._scale, 1),
        )

    def line(self, positions: Sequence[Position | None]) -> str:
        """A path, broken where there was no position. Markers keep off it."""
        steps, last = [], None
        for position in positions:
            point = self.point(position) if position else None
            if point and point != last:
                steps.append(f"{'L' if last else 'M'}{point.x} {point.y}")
                self._taken.add(_cell(point))
            last = point
        return "".join(steps)

    def free_spot(self, near: Point) -> Point | None:
        """The middle of a marker that covers no other, or None in a crowd."""
        column, row = _cell(near)
        for across, down in _NEIGHBOURS:
            if (cell := (column + across, row + down)) not in self._taken:
                self._taken.add(cell)
                return Point((cell[0] + 0.5) * (MARKER + 2), (cell[1] + 0.5) * (MARKER + 2))
        return None

    def scale_bar(self) -> tuple[float, str]:
        metres = 10 ** math.floor(math.log10(WIDTH / 4 / self._scale))
        return metres * self._scale, f"{metres} m" if metres < 1000 else f"{metres // 1000} km"


class TimeAxis:
    """In percent of a chart's width, so that its text keeps its size on any screen."""

    left, right = 4, 96

    def __init__(self, seconds: float) -> None:
        self._seconds = max(seconds, 1)

    def x(self, time: float) -> float:
        return round(self.left + time / self._seconds * (self.right - self.left), 2)

    def ticks(self) -> range:
        least = self._seconds / _MOST_TICKS
        hours = 3600 * math.ceil(least / 3600)
        step = next((step for step in _TICK_SECONDS if step >= least), hours)
        return range(0, int(self._seconds) + 1, step)


def clock_face(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def _cell(point: Point) -> tuple[int, int]:
    return int(point.x // (MARKER + 2)), int(point.y // (MARKER + 2))
