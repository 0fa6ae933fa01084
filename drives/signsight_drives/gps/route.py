"""A vehicle's GPS fixes, and its position between them."""

import math
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

METRES_A_DEGREE = 111_195
LONGEST_GAP = 30.0  # seconds without a fix, beyond which the way taken is anyone's guess
HOLD_SECONDS = 1.5  # for which a live receiver's last fix stands: they report once a second

_PARKED_METRES = 30.0  # unless the vehicle is still where it was
_HEADING_METRES = 3.0  # any less is a standing receiver's wander
_SPEED_SECONDS = 1.0
_SHORT_GAP = 3.0  # seconds, in which no vehicle strays far from the straight line
_STRAY_METRES = 12.0
_TIME = attrgetter("time")


class Position(NamedTuple):
    """The vehicle's, in WGS 84 degrees. `heading` is clockwise from north."""

    latitude: float
    longitude: float
    heading: float | None = None

    def metres_to(self, other: "Position") -> tuple[float, float]:
        """East and north."""
        east = _wrapped(other.longitude - self.longitude) * math.cos(math.radians(self.latitude))
        return east * METRES_A_DEGREE, (other.latitude - self.latitude) * METRES_A_DEGREE

    def distance(self, other: "Position") -> float:
        """In metres."""
        return math.hypot(*self.metres_to(other))

    def moved(self, east: float, north: float) -> "Position":
        """By so many metres. It has no heading."""
        degrees = east / METRES_A_DEGREE / math.cos(math.radians(self.latitude))
        return Position(self.latitude + north / METRES_A_DEGREE, _wrapped(self.longitude + degrees))

    def towards(self, other: "Position", share: float) -> "Position":
        """That share of the straight way there, with the other's heading."""
        return Position(
            self.latitude + share * (other.latitude - self.latitude),
            _wrapped(self.longitude + share * _wrapped(other.longitude - self.longitude)),
            other.heading,
        )

    @property
    def is_real(self) -> bool:
        """Receivers without a fix write 0, 0."""
        return abs(self.latitude) <= 90 and abs(self.longitude) <= 180 and any(self[:2])


class Fix(NamedTuple):
    time: float
    """POSIX seconds."""
    position: Position


class Route:
    def __init__(
        self, fixes: Iterable[Fix] = (), *, hold: float = 0, most: int | None = None
    ) -> None:
        """For a live receiver, its newest fix stands for `hold` seconds, and `most` are kept."""
        self.fixes: list[Fix] = []
        self._hold, self._most = hold, most
        self._anchor: Position | None = None
        self._lock = threading.Lock()
        self._last_speed: tuple[float, Fix | None, float | None] = math.nan, None, None
        """With its time and the newest fix then. Each frame asks more than once."""
        for fix in sorted(fixes, key=_TIME):
            self.add(fix)

    def add(self, fix: Fix) -> None:
        """Works out a missing heading from the way that the vehicle came."""
        time, position = fix
        if not position.is_real or (self.fixes and time == self.fixes[-1].time):
            return
        with self._lock:
            if self.fixes and time < self.fixes[-1].time:  # this machine's clock was set back
                self.fixes.clear()
            if self._anchor is None or not (self.fixes and _are_joined(self.fixes[-1], fix)):
                self._anchor = position
            east, north = self._anchor.metres_to(position)
            if math.hypot(east, north) >= _HEADING_METRES:
                if position.heading is None:
                    position = position._replace(
                        heading=math.degrees(math.atan2(east, north)) % 360
                    )
                self._anchor = position
            elif self._anchor.heading is not None:  # it stands as it last moved
                position = position._replace(heading=self._anchor.heading)
            self.fixes.append(Fix(time, position))
            if self._most and len(self.fixes) > self._most:
                del self.fixes[0]

    def at(self, time: float) -> Position | None:
        """None outside the track, and in gaps that are long or hide a turn or a stop."""
        with self._lock:
            index = bisect_left(self.fixes, time, key=_TIME)
            before = self.fixes[index - 1] if index else None
            after = self.fixes[index] if index < len(self.fixes) else None
            if after is None:
                return before.position if before and time - before.time <= self._hold else None
            if after.time == time:
                return after.position
            if before is None or not _are_joined(before, after):
                return None
            share = (time - before.time) / (after.time - before.time)
            if self._stray(before, after, share) > _STRAY_METRES:
                return None
        return before.position.towards(after.position, share)

    def between(self, start: float, end: float) -> list[Fix]:
        with self._lock:
            first = bisect_left(self.fixes, start, key=_TIME)
            return self.fixes[first : bisect_right(self.fixes, end, key=_TIME)]

    def speed(self, time: float) -> float | None:
        """In metres a second, over the second around `time`. None where there is no position."""
        with self._lock:
            newest = self.fixes[-1] if self.fixes else None
        asked, newest_then, speed = self._last_speed
        if asked != time or newest_then is not newest:
            speed = self._speed(time, newest.time) if newest and self.at(time) else None
            self._last_speed = time, newest, speed
        return speed

    def _speed(self, time: float, newest: float) -> float | None:
        time = min(time, newest)  # a live receiver's last speed stands as its last fix does
        first, last = time - _SPEED_SECONDS / 2, min(time + _SPEED_SECONDS / 2, newest)
        if (start := self.at(first)) is None:
            first, start = time, self.at(time)
        if (end := self.at(last)) is None:
            last, end = time, self.at(time)
        return start.distance(end) / (last - first) if start and end and last > first else None

    def _stray(self, before: Fix, after: Fix, share: float) -> float:
        """Metres by which the vehicle may be off the straight line across a gap.

        It is judged by how the velocities into and out of the gap differ from the line's.
        """
        seconds = after.time - before.time
        if not _SHORT_GAP < seconds <= LONGEST_GAP:
            return 0
        earlier = bisect_right(self.fixes, before.time - _SPEED_SECONDS, key=_TIME) - 1
        later = bisect_left(self.fixes, after.time + _SPEED_SECONDS, key=_TIME)
        legs = [(self.fixes[earlier], before)] if earlier >= 0 else []
        legs += [(after, self.fixes[later])] if later < len(self.fixes) else []
        strays = [
            # A long leg's mean velocity is that of its middle, further from the gap.
            math.dist(_velocity(start, end), _velocity(before, after))
            * seconds**2
            / (seconds + end.time - start.time)
            for start, end in legs
            if end.time - start.time <= LONGEST_GAP
        ]
        return max(strays, default=0) * share * (1 - share)


def as_heading(course: object) -> float | None:
    """None for what receivers write when they have no course."""
    return course if isinstance(course, int | float) and 0 <= course <= 360 else None


def _velocity(start: Fix, end: Fix) -> list[float]:
    return [metres / (end.time - start.time) for metres in start.position.metres_to(end.position)]


def _are_joined(before: Fix, after: Fix) -> bool:
    return (
        after.time - before.time <= LONGEST_GAP
        or before.position.distance(after.position) <= _PARKED_METRES
    )


def _wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180
