"""How a roadside sign moves across the picture of a moving camera.

It slides outwards from the middle in proportion to its growth, so that at a low frame rate it
never overlaps its last box. Lengths are shares of the frame's long side, from the frame's middle.
Plain floats: a frame has two or three boxes, too few to repay NumPy's overhead.
"""

import math
from dataclasses import dataclass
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
_KEPT_SIGHTINGS = 4
_AIM = 0.02  # by which even a well mounted camera looks past the road ahead

_LONGEST_BLINK = 0.25  # seconds
_GROWTH_FADES = 1.5  # seconds
_GROWTH_NOISE = 0.04  # of a box's size, from one frame to the next
_GROWTH_DEVIATIONS = 2.5
_LEAST_GROWTH = 0.1  # a second: any less, and it is over ten seconds away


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

    @property
    def is_dead_ahead(self) -> bool:
        """In the vehicle's path, where no sign stands: neither beside the road nor above it."""
        return abs(self.x) < 2 * self.size + _AIM and abs(self.y) < 2.5 * self.size + _AIM

    def is_as_large_as(self, other: "Sighting") -> bool:
        return 0.8 < self.size / other.size < 1.25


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


@dataclass(slots=True)
class Growth:
    """A running least-squares line through log(size) against time. Old sightings fade."""

    weight: float = 0
    mean_time: float = 0
    mean_size: float = 0
    variance: float = 0
    covariance: float = 0

    def add(self, seen: Sighting, seconds_since: float) -> None:
        kept, size = math.exp(-seconds_since / _GROWTH_FADES), math.log(seen.size)
        self.weight = self.weight * kept + 1
        later = seen.time - self.mean_time
        self.mean_time += later / self.weight
        self.mean_size += (size - self.mean_size) / self.weight
        self.variance = self.variance * kept + later * (seen.time - self.mean_time)
        self.covariance = self.covariance * kept + later * (size - self.mean_size)

    def break_off(self) -> None:
        """Keeps the slope, but learns nothing from the next jump: it may be to another sign."""
        self.weight = 0

    @property
    def rate(self) -> float:
        """Its share of growth a second, under 0 if it recedes. 0 if that may be only noise."""
        if self.variance <= 0:
            return 0
        rate, noise = self.covariance / self.variance, _GROWTH_NOISE / math.sqrt(self.variance)
        return rate if abs(rate) > max(_LEAST_GROWTH, _GROWTH_DEVIATIONS * noise) else 0


@dataclass(slots=True)
class Motion:
    first: Sighting
    last: Sighting
    rest: Sighting
    """Where it has stayed since it last moved."""
    earlier: list[Sighting]
    growth: Growth

    @classmethod
    def starting_at(cls, first: Sighting) -> "Motion":
        growth = Growth()
        if not first.is_cut:
            growth.add(first, 0)
        return cls(first, last=first, rest=first, earlier=[first], growth=growth)

    def add(self, seen: Sighting, seconds_missed: float) -> None:
        if seconds_missed > _LONGEST_BLINK:
            self.growth.break_off()
        # A cut box is too small, so it can prove only that a sign once seen whole has grown.
        if not seen.is_cut or (self.growth.weight and seen.size > self.last.size):
            self.growth.add(seen, seen.time - self.last.time)
        self.last, rest = seen, self.rest
        if seen.time - self.earlier[-1].time >= _STEP:
            self.earlier = [*self.earlier, seen][-_KEPT_SIGHTINGS:]
        moved = math.hypot(seen.x - rest.x, seen.y - rest.y)
        if moved > 0.5 * rest.size or not seen.is_as_large_as(rest):
            self.rest = seen

    @property
    def is_standing(self) -> bool:
        return self.last.time - self.rest.time >= _STANDING_SECONDS

    @property
    def seconds_to_go(self) -> float:
        """From its last sighting until the vehicle draws level with it, at this speed."""
        earlier = self._reference()
        grown = self.last.size / earlier.size - 1
        return (self.last.time - earlier.time) / grown if grown > 0 else math.inf

    def may_become(self, seen: Sighting, *, backwards: bool) -> bool:
        """However vague its forecast, a sign does not go back the way that it came."""
        ratio = seen.size / self.last.size
        return seen.is_cut or (1 / ratio if backwards else ratio) > _MOST_RETREAT

    def forecast(self, time: float, *, backwards: bool) -> Forecast:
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
        zooms = (against, zoom) if backwards else (zoom, against)
        across, down = _STEERING[has_moved] * min(ahead, _LONGEST_TURN), _PITCHING * ahead
        return Forecast(x, y, size, across, down, *zooms, _OFF_CENTRE[has_moved])

    def _reference(self) -> Sighting:
        """The latest sighting that is old enough to take a speed from."""
        old_enough = self.last.time - 2.5 * _STEP
        return next((s for s in reversed(self.earlier) if s.time <= old_enough), self.earlier[0])
