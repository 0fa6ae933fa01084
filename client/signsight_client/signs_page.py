"""What the report and the review page share, besides `templates/signs.html` and `map.js`."""

from collections.abc import Iterable
from typing import NamedTuple

from signsight_drives.gps.route import Position

_LEAD_SECONDS = 2  # a link plays the approach to its sign


class Moment(NamedTuple):
    source: str
    time: float | None
    """Seconds into that source. None for a picture."""

    @property
    def when(self) -> str:
        return "picture" if self.time is None else f"at {clock_face(self.time)}"

    def link(self, address: str) -> str:
        if self.time is None:
            return address
        return f"{address}#t={max(0, self.time - _LEAD_SECONDS):.1f}"


def clock_face(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def route_line(positions: Iterable[Position]) -> list[tuple[float, float]]:
    return [(round(latitude, 6), round(longitude, 6)) for latitude, longitude, _ in positions]
