"""Gathers a job's updates into one survey for each file."""

import os
from bisect import insort
from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from signsight_core.labels import limit_on
from signsight_core.selection import Selection
from signsight_drives.clips import Clip
from signsight_drives.events import SignEvent
from signsight_drives.inventory.surveys import Sighting, Survey
from signsight_drives.inventory.tracing import Leg, Tracer, limits_of, roads_of, sighting_of
from signsight_drives.watcher import Update

_LIVE_SECONDS = 60.0
_KEPT_LIMIT_SIGNS = 64


def path_of(clip: Clip) -> Path | None:
    """None for a camera, a URL or a pipe, of which a fingerprint can tell only the name."""
    is_on_disk = os.path.isfile(clip.source) or os.path.isdir(clip.source)  # noqa: PTH112, PTH113
    return Path(clip.source).absolute() if is_on_disk and not clip.is_live else None


@dataclass
class _Drive:
    tracer: Tracer = field(default_factory=Tracer)
    in_view: set[str] = field(default_factory=set)
    limit_signs: list[SignEvent] = field(default_factory=list)


@dataclass
class _Part:
    """A file, or a minute of a live camera."""

    clip: Clip
    drive: _Drive
    start: float
    """Its first frame's time."""
    selection: Selection
    frames: int = 0
    has_positions: bool = False
    legs: list[Leg] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    awaited: set[str] = field(default_factory=set)
    """The signs that were in view at its end."""


class Surveyor:
    """A sign belongs to the file where it was last seen, so a survey waits for its last signs."""

    def __init__(self, unit: str | None) -> None:
        self._unit = unit
        self._drives: dict[str, _Drive] = defaultdict(_Drive)
        self._parts: list[_Part] = []
        self._passed: list[SignEvent] = []
        self._damaged: set[Clip] = set()
        self.unplaced_signs = 0

    def sign(self, event: SignEvent) -> None:
        """Takes each `passed` event."""
        self._passed.append(event)

    def damage(self, clip: Clip) -> None:
        """One of its frames could not be read."""
        self._damaged.add(clip)

    def frame(self, update: Update, selection: Selection) -> list[Survey]:
        """Takes each examined frame, and returns the surveys that are now complete."""
        part = self._part_for(update, selection)
        part.frames += 1
        if not part.has_positions:
            part.has_positions = update.clip.position(update.result.frame.time) is not None
        if not update.clip.is_still and (leg := part.drive.tracer.follow(update)):
            part.legs.append(leg)
        for event in update.events:
            if event.state == "confirmed":
                self._drives[event.drive].in_view.add(event.id)
            elif event.state == "withdrawn":
                self._drives[event.drive].in_view.discard(event.id)
        self._file_passed_signs()
        done = [
            earlier
            for earlier in self._parts[:-1]
            if earlier.clip.ends_drive or not earlier.awaited & earlier.drive.in_view
        ]
        return [self._survey(earlier) for earlier in done]

    def finish(self, *, was_cut_short: bool) -> list[Survey]:
        self._file_passed_signs()
        if was_cut_short:
            self._damaged.update(part.clip for part in self._parts)
        return [self._survey(part) for part in list(self._parts)]

    def _part_for(self, update: Update, selection: Selection) -> _Part:
        clip, time = update.clip, update.result.frame.time
        if self._parts:
            part = self._parts[-1]
            if part.clip is clip and not (clip.is_live and time - part.start >= _LIVE_SECONDS):
                if selection is not part.selection:  # the server has loaded another model
                    part.selection = _common(part.selection, selection)
                return part
            part.awaited = set(part.drive.in_view)
        self._parts.append(_Part(clip, self._drives[clip.drive], time, selection))
        return self._parts[-1]

    def _file_passed_signs(self) -> None:
        for event in self._passed:
            drive = self._drives[event.drive]
            drive.in_view.discard(event.id)
            if limit_on(event.label):
                insort(drive.limit_signs, event, key=attrgetter("drive_time"))
            part = next((part for part in reversed(self._parts) if _shows(part, event)), None)
            if part and (sighting := sighting_of(event, part.clip)):
                part.sightings.append(sighting)
            else:
                self.unplaced_signs += 1
        self._passed.clear()

    def _survey(self, part: _Part) -> Survey:
        self._parts = [other for other in self._parts if other is not part]
        clip, path = part.clip, path_of(part.clip)
        fingerprint = clip.fingerprint
        if path is None:
            first = [leg.start.position[:2] for leg in part.legs[:1]]
            fingerprint += f" {clip.utc(part.start)} {first}"
        limits = list(limits_of(part.legs, part.drive.limit_signs))
        del part.drive.limit_signs[:-_KEPT_LIMIT_SIGNS]
        return Survey(
            fingerprint=fingerprint,
            name=clip.source,
            path=path,
            camera=clip.camera,
            unit=self._unit,
            selection=part.selection,
            frames=part.frames,
            is_whole=clip not in self._damaged,
            sightings=part.sightings,
            roads=list(roads_of(part.legs)),
            limits=limits,
            has_positions=part.has_positions,
        )


def _shows(part: _Part, event: SignEvent) -> bool:
    clip = part.clip
    if event.track_id is None:
        return clip.source == event.source
    began = clip.offset + part.start - 1e-6
    return clip.drive == event.drive and not clip.is_still and began <= event.drive_time


def _common(one: Selection, other: Selection) -> Selection:
    return Selection(max(one.min_score, other.min_score), one.signs & other.signs, crops=True)
