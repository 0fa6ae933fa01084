"""How a roadside sign moves across the picture of a moving camera.

It slides outwards from the middle in proportion to its growth, so that at a low frame rate it
never overlaps its last box. Lengths are shares of the frame's long side, from the frame's middle.
Plain floats: a frame has two or three boxes, too few to repay NumPy's overhead.
"""

import math
from collections import deque
from typing import NamedTuple

from signsight_core.detection import Box

# Standard deviations of what a forecast cannot know. Pairs are (at first sight, once it has moved).
_SIZE_NOISE = 0.12  # of a box's size
_PLACE_NOISE = 0.2  # of a box's size
_SHAKE = 0.004
_STEERING = (0.13, 0.06)  # a second
_PITCHING = 0.02  # a second
_SPEED = (30.0, 8.0)  # in widths of the sign a second, for a lens of the usual angle
_OFF_CENTRE = (0.08, 0.05)  # how far from the middle the road may vanish

_LONGEST_FORECAST = 1.5  # seconds
_LONGEST_TURN = 0.8  # seconds; any more would reach the signs across the road
_SPEED_HOLDS = 1.1  # seconds; by then, steering has made an old speed worse than none
_MOST_GROWTH = 4.0
_MOST_RETREAT = 0.62
_STEP = 0.12  # seconds between the sightings that a speed is taken from
_STANDING_SECONDS = 2.0


class Sighting(NamedTuple):
    time: float
    x: float
    y: float
    size: float
    is_cut: bool = False
    """By the frame's edge."""

    @classmethod
    def of(cls, box: Box, time: float, width: int, height: int) -> "Sighting":
        x1, y1, x2, y2 = box
        side = max(width, height)
        return cls(
            time,
            (x1 + x2 - width) / 2 / side,
            (y1 + y2 - height) / 2 / side,
            max(x2 - x1, y2 - y1, 1) / side,
            x1 < 1 or y1 < 1 or x2 > width - 1 or y2 > height - 1,
        )


class Forecast(NamedTuple):
    """Where a sign should be, and how far off that may be."""

    x: float
    y: float
    size: float
    across: float
    down: float
    growth: float
    shrinkage: float
    off_centre: float

    def misfit(self, seen: Sighting) -> tuple[float, float]:
        """Squared deviations from the forecast, and the miss in sizes of the sign.

        Both are what remains once an unforeseen change of distance has explained what it can.
        """
        size, x, y = (self.size + seen.size) / 2, (self.x + seen.x) / 2, (self.y + seen.y) / 2
        dx, dy, grown = seen.x - self.x, seen.y - self.y, (seen.size - self.size) / size
        noise = (_PLACE_NOISE * size) ** 2 + _SHAKE**2 + (self.off_centre * grown) ** 2
        by_x, by_y = 1 / (noise + self.across**2), 1 / (noise + self.down**2)
        by_size = (3 * _SIZE_NOISE if seen.is_cut else _SIZE_NOISE) ** -2
        pull = x * dx * by_x + y * dy * by_y + grown * by_size
        by_zoom = (self.growth if pull > 0 else self.shrinkage) ** -2
        zoom = pull / (x * x * by_x + y * y * by_y + by_size + by_zoom)
        dx, dy, grown = dx - x * zoom, dy - y * zoom, grown - zoom
        deviations = dx * dx * by_x + dy * dy * by_y + grown**2 * by_size + zoom**2 * by_zoom
        return deviations, math.hypot(dx, dy) / size


class Motion:
    def __init__(self, first: Sighting, *, backwards: bool) -> None:
        self.first = self.last = self._rest = first
        self._earlier = deque([first], maxlen=4)
        self._backwards = backwards

    def add(self, seen: Sighting) -> None:
        self.last, rest = seen, self._rest
        if seen.time - self._earlier[-1].time >= _STEP:
            self._earlier.append(seen)
        moved = math.hypot(seen.x - rest.x, seen.y - rest.y)
        if moved > 0.5 * rest.size or not 0.8 < seen.size / rest.size < 1.25:
            self._rest = seen

    @property
    def is_standing(self) -> bool:
        return self.last.time - self._rest.time >= _STANDING_SECONDS

    @property
    def seconds_to_go(self) -> float:
        """From its last sighting until the vehicle draws level with it, at this speed."""
        earlier = self._reference()
        grown = self.last.size / earlier.size - 1
        return (self.last.time - earlier.time) / grown if grown > 0 else math.inf

    def may_become(self, seen: Sighting) -> bool:
        """However vague its forecast, a sign does not go back the way that it came."""
        ratio = seen.size / self.last.size
        return seen.is_cut or (1 / ratio if self._backwards else ratio) > _MOST_RETREAT

    def forecast(self, time: float) -> Forecast:
        last, earlier = self.last, self._reference()
        ahead = min(time - last.time, _LONGEST_FORECAST)
        has_moved = last.time - earlier.time >= _STEP and not self.is_standing
        has_moved &= ahead <= _SPEED_HOLDS
        x, y, growth = last.x, last.y, 1.0
        if has_moved:
            # At a steady speed 1/size, x/size and y/size all change steadily.
            steps, ratio = ahead / (last.time - earlier.time), last.size / earlier.size
            growth = 1 / max(1 + steps * (1 - ratio), 1 / _MOST_GROWTH)
            x = (x + steps * (x - earlier.x * ratio)) * growth
            y = (y + steps * (y - earlier.y * ratio)) * growth
        size = last.size * growth
        foreseen = abs(math.log(growth))  # which may have been no more than one loose box
        zoom = 0.05 + _SPEED[has_moved] * size * ahead + 0.5 * foreseen
        # A sign that goes the wrong way is more likely the next one along the road.
        against = min(zoom, 0.2 + 0.5 * foreseen)
        zooms = (against, zoom) if self._backwards else (zoom, against)
        across, down = _STEERING[has_moved] * min(ahead, _LONGEST_TURN), _PITCHING * ahead
        return Forecast(x, y, size, across, down, *zooms, _OFF_CENTRE[has_moved])

    def _reference(self) -> Sighting:
        """The latest sighting that is old enough to take a speed from."""
        old_enough = self.last.time - 2.5 * _STEP
        return next((s for s in reversed(self._earlier) if s.time <= old_enough), self._earlier[0])
