"""GPX track points, from a whole file or a damaged one."""

import re
from html.parser import HTMLParser

from signsight_drives.gps.parsed import ParsedLog
from signsight_drives.gps.route import Fix, Position
from signsight_drives.times import posix_time

SIGNATURE = re.compile(r"<(\w+:)?(gpx|trkpt)\b")

_NOT_CDATA = re.compile(r"<!\[(?!CDATA\[)")  # the one piece of damage that stops the tokeniser
_POINT_FIELDS = ("time", "fix")


def parse_gpx(text: str) -> ParsedLog:
    """Raises ValueError if the file has a fault and no usable point."""
    reader = _Reader()
    reader.feed(_NOT_CDATA.sub(" ", text))
    parsed = ParsedLog(reader.tracks)
    if reader.faults:
        parsed.damage.append(f"unreadable points: {len(reader.faults)} ({reader.faults[0]})")
    if reader.untimed:
        parsed.damage.append(f"{reader.untimed} track points have no times")
    if not reader.is_closed:
        parsed.damage.append("it is cut short")
    if not any(parsed.tracks):
        if parsed.damage:
            raise ValueError("; ".join(parsed.damage))
        if reader.has_plan:
            parsed.damage.append("it holds routes or waypoints, but no recorded track")
    return parsed


class _Reader(HTMLParser):
    """An XML parser must stop at the first fault. This tokeniser carries on at the next tag."""

    def __init__(self) -> None:
        super().__init__()
        self.tracks: list[list[Fix]] = [[]]
        self.faults: list[str] = []
        self.untimed = 0
        self.is_closed = self.has_plan = False
        self._point: dict[str, str] | None = None
        self._field: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        name, self._field = tag.rpartition(":")[2], None
        if name == "trkpt":
            if self._point is not None:
                self.faults.append("a point has no end")
            self._point = {key: value or "" for key, value in attrs}
        elif name in _POINT_FIELDS and self._point is not None and name not in self._point:
            self._field, self._point[name] = name, ""
        elif name in ("trk", "trkseg"):
            self.tracks.append([])
        elif name in ("rtept", "wpt"):
            self.has_plan = True

    def handle_data(self, data: str) -> None:
        if self._field and self._point is not None:
            self._point[self._field] += data

    def unknown_decl(self, data: str) -> None:
        self.handle_data(data.removeprefix("CDATA["))

    def handle_endtag(self, tag: str) -> None:
        name, self._field = tag.rpartition(":")[2], None
        self.is_closed = name == "gpx"
        if name == "trkpt" and self._point is not None:
            self._add(self._point)
            self._point = None

    def _add(self, point: dict[str, str]) -> None:
        if not point.get("time"):
            self.untimed += 1
        elif point.get("fix", "").strip() != "none":
            try:
                position = Position(float(point.get("lat", "")), float(point.get("lon", "")))
                self.tracks[-1].append(Fix(posix_time(point["time"]), position))
            except ValueError as error:
                self.faults.append(str(error)[:100])
