"""The speed limit in force. A wrong limit is worse than none, so every doubt makes it unknown."""

import math
import re
from functools import lru_cache
from itertools import permutations

from signsight_drives.tracking.tracker import Step, Track

STALE_SECONDS = 180.0

_LIMIT = re.compile(r"speed[ _-]?limit[ _-]?([1-9]\d{0,2})", re.IGNORECASE)
_END = re.compile(r"end[ _-](of[ _-])?(speed[ _-]?limit.*|all[ _-]limits)", re.IGNORECASE)
_ABREAST_RATIO = 1.5  # of two signs' sizes in one frame
_ABREAST_SECONDS = 0.5  # between their last sightings
_RECEDED = 0.7


@lru_cache(1024)
def limit_on(label: str) -> int | None:
    """The number on a speed limit sign. The sign does not say in which unit."""
    return int(match[1]) if (match := _LIMIT.fullmatch(label)) else None


@lru_cache(1024)
def bears_on_limit(label: str) -> bool:
    return bool(limit_on(label) or _END.fullmatch(label))


class LimitInForce:
    def __init__(self, stale_seconds: float = STALE_SECONDS) -> None:
        self._stale_seconds = stale_seconds
        self._limit: int | None = None
        self._since = -math.inf
        self._abreast: dict[int, dict[int, str]] = {}
        """For each track, the other limit signs at its distance when last seen with it."""

    def at(self, time: float) -> int | None:
        return self._limit if time - self._since <= self._stale_seconds else None

    def forget(self) -> None:
        self._limit = None

    def update(self, step: Step) -> None:
        for track, other in permutations(filter(_matters, step.seen), 2):
            abreast = self._abreast.setdefault(track.id, {})
            ratio = track.motion.last.size / other.motion.last.size
            if 1 / _ABREAST_RATIO < ratio < _ABREAST_RATIO:
                abreast[other.id] = other.reading.likeliest
            else:
                abreast.pop(other.id, None)
        for track in filter(_matters, step.vanished):
            self._pass(track)
        for track in step.ended:
            self._abreast.pop(track.id, None)

    def _pass(self, track: Track) -> None:
        first, last, reading = track.motion.first, track.motion.last, track.reading
        limit = limit_on(reading.likeliest)
        if last.size < _RECEDED * first.size:  # seen by a rear camera: it is for other traffic
            return
        if last.time < self._since - _ABREAST_SECONDS:  # a later sign has replaced it already
            return
        rivals = {limit_on(label) for label in self._abreast.get(track.id, {}).values()}
        if reading.label is None or last.time - self._since <= _ABREAST_SECONDS:
            rivals.add(self.at(last.time))  # it may repeat the limit, but not change it
        if reading.label is None:
            rivals.update(map(limit_on, reading.tallies))
        self._limit = limit if rivals <= {limit} else None
        self._since = max(self._since, last.time)


def _matters(track: Track) -> bool:
    return bears_on_limit(track.reading.likeliest) and track.reading.is_something
