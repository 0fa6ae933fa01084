"""One HTML page for a job: each drive's route, timeline, limits and signs."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from signsight_client.outputs import charts
from signsight_client.outputs.output import Output
from signsight_core.pages import render_page
from signsight_drives.clips import Clip
from signsight_drives.events import SignEvent
from signsight_drives.gps.route import Position
from signsight_drives.watcher import Update


@dataclass
class Section:
    """A drive, or a folder's photos."""

    clip: Clip
    """Its first."""
    sources: dict[str, None] = field(default_factory=dict)
    seconds: float = 0
    path: list[Position | None] = field(default_factory=list)
    """The first frame's, and then each second's last."""
    changes: list[tuple[float, int | None]] = field(default_factory=list)
    signs: list[SignEvent] = field(default_factory=list)

    def kilometres(self) -> float:
        steps = (a.metres_to(b) for a, b in pairwise(self.path) if a and b)
        return sum(math.hypot(*step) for step in steps) / 1000

    def limits(self) -> list[tuple[float, float, int | None]]:
        """From when to when each limit was in force."""
        spans = pairwise([*self.changes, (self.seconds, None)])
        return [(start, end, limit) for (start, limit), (end, _) in spans]

    def map(self) -> charts.Map | None:
        positions = list(filter(None, [*self.path, *(sign.position for sign in self.signs)]))
        return charts.Map(positions) if positions else None


class ReportWriter(Output):
    def __init__(self, path: Path, unit: str | None, model_name: str) -> None:
        self._path, self._unit, self._model_name = path, unit, model_name
        self._sections: dict[str, Section] = {}
        self._signs: dict[str, list[SignEvent]] = defaultdict(list)
        self.close()  # a place that cannot be written should fail now, not after hours of video

    def frame(self, update: Update) -> None:
        clip, time = update.clip, update.result.frame.time
        if (section := self._sections.get(clip.drive)) is None:
            section = self._sections[clip.drive] = Section(clip, signs=self._signs[clip.drive])
        section.sources[clip.source] = None
        if clip.is_still:
            return
        if len(section.path) < 2 or int(clip.offset + time) > int(section.seconds):
            section.path.append(None)
        section.path[-1] = clip.position(time)
        section.seconds = max(section.seconds, clip.offset + time)
        if not section.changes or section.changes[-1][1] != update.limit:
            section.changes.append((section.seconds, update.limit))

    def sign(self, event: SignEvent) -> None:
        self._signs[event.drive].append(event)

    def close(self) -> None:
        for section in self._sections.values():
            section.signs.sort(key=lambda sign: sign.drive_time)
        page = render_page(
            "signsight_client",
            "report.html",
            sections=list(self._sections.values()),
            unit=self._unit,
            model_name=self._model_name,
            charts=charts,
        )
        self._path.write_text(page, encoding="utf-8")
