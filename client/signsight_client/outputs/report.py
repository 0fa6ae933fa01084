"""One HTML page for a job: each drive's route, timeline, limits and signs."""

import math
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from signsight_client.outputs.charts import TimeAxis
from signsight_client.outputs.output import Output, Totals, write_text
from signsight_client.signs_page import Moment, clock_face, route_line
from signsight_core.pages import render_page
from signsight_drives.clips import Clip
from signsight_drives.events import SignEvent
from signsight_drives.gps.route import Position
from signsight_drives.watcher import Update

_LISTED_PROBLEMS = 200


class File(NamedTuple):
    """A video, or a picture that is a frame. Its times are seconds of the drive."""

    first_frame: float
    source: str
    start: float | None
    """None for a picture."""


class Limit(NamedTuple):
    value: int | None = None
    is_default: bool = False


@dataclass
class Section:
    """A drive, or a folder's photos."""

    clip: Clip
    """Its first."""
    sources: dict[str, None] = field(default_factory=dict)
    files: list[File] = field(default_factory=list)
    seconds: float = 0
    path: list[Position | None] = field(default_factory=list)
    """The first frame's, and then each second's last."""
    changes: list[tuple[float, Limit]] = field(default_factory=list)
    backwards: bool = False
    signs: list[SignEvent] = field(default_factory=list)

    @property
    def is_placed(self) -> bool:
        return any(self.path) or any(sign.sign_position or sign.position for sign in self.signs)

    def kilometres(self) -> float:
        steps = (a.metres_to(b) for a, b in pairwise(self.path) if a and b)
        return sum(math.hypot(*step) for step in steps) / 1000

    def limits(self) -> list[tuple[float, float, int | None, bool]]:
        """From when to when each limit was in force, and whether it was a default."""
        spans = pairwise([*self.changes, (self.seconds, Limit())])
        return [(start, end, *limit) for (start, limit), (end, _) in spans]

    def moment(self, sign: SignEvent) -> Moment:
        """Where it was last seen, which at a join is not the file in which it was first seen."""
        if not self.files:
            return Moment(sign.source, None)
        later = bisect_right(self.files, sign.drive_time, key=lambda file: file.first_frame)
        file = self.files[max(0, later - 1)]
        return Moment(file.source, None if file.start is None else sign.drive_time - file.start)

    def map(self) -> dict[str, object] | None:
        """What `map.js` draws. The route is broken where there was no position."""
        pieces = (list(filter(None, piece)) for _, piece in groupby(self.path, bool))
        roads = [route_line(piece) for piece in pieces if piece]
        signs = [
            {
                "id": sign.id,
                "at": place[:2],
                "label": sign.label,
                "direction": None if sign.heading is None else sign.heading + 180,
                "side": sign.side,
            }
            for sign in self.signs
            if (place := sign.sign_position or sign.position)
        ]
        return {"roads": roads, "signs": signs} if self.is_placed else None


class ReportWriter(Output):
    def __init__(
        self, path: Path, unit: str | None, model_name: str, overlays: Mapping[str, Path]
    ) -> None:
        self._path, self._unit, self._model_name = path, unit, model_name
        self._overlays = overlays
        self._sections: dict[str, Section] = {}
        self._signs: dict[str, list[SignEvent]] = defaultdict(list)
        self._problems: list[str] = []

    def frame(self, update: Update) -> None:
        clip, frame = update.clip, update.result.frame
        if (section := self._sections.get(clip.drive)) is None:
            section = self._sections[clip.drive] = Section(clip, signs=self._signs[clip.drive])
        section.sources[clip.source] = None
        if clip.is_still:
            return
        time = clip.offset + frame.time
        if not section.files or section.files[-1].source != frame.source:
            is_video = frame.source == clip.source
            section.files.append(File(time, frame.source, clip.offset if is_video else None))
        if len(section.path) < 2 or int(time) > int(section.seconds):
            section.path.append(None)
        section.path[-1] = clip.position(frame.time)
        section.seconds = max(section.seconds, time)
        section.backwards = update.backwards
        limit = Limit(update.limit, update.limit_origin == "default")
        if not section.changes or section.changes[-1][1] != limit:
            section.changes.append((section.seconds, limit))

    def sign(self, event: SignEvent) -> None:
        self._signs[event.drive].append(event)

    def problem(self, text: str) -> None:
        if len(self._problems) < _LISTED_PROBLEMS:
            self._problems.append(text)

    def close(self, totals: Totals) -> None:
        for section in self._sections.values():
            section.signs.sort(key=lambda sign: sign.drive_time)
        page = render_page(
            "signsight_client",
            "report.html",
            sections=list(self._sections.values()),
            totals=totals,
            problems=self._problems,
            link=self._link,
            unit=self._unit,
            model_name=self._model_name,
            TimeAxis=TimeAxis,
            clock_face=clock_face,
        )
        write_text(self._path, page, totals)

    def _link(self, moment: Moment) -> str | None:
        """To the overlay if there is one, since every browser plays that, or else to the source."""
        files = (self._overlays.get(moment.source), Path(moment.source))
        if (file := next((file for file in files if file and file.is_file()), None)) is None:
            return None
        try:  # relative, so that the page can move with its footage
            address = quote(os.fsencode(Path(os.path.relpath(file, self._path.parent)).as_posix()))
        except ValueError:  # on another Windows drive
            address = file.absolute().as_uri()
        return moment.link(address)
