"""The time axis of the report's charts."""

import math

_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_MOST_TICKS = 6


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
