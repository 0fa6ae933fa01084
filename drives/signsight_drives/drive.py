"""One camera's unbroken run of frames, turned into events."""

import hashlib
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Annotated

from msgspec import Meta

from signsight_core.detection import Box, Detection
from signsight_core.frames import FrameResult
from signsight_core.selection import Selection
from signsight_drives.clips import Clip
from signsight_drives.countries import DefaultLimits
from signsight_drives.events import EventState, SignEvent
from signsight_drives.health import SILENT_SECONDS, Health, HealthCheck
from signsight_drives.limits.in_force import LimitInForce
from signsight_drives.limits.road import Road
from signsight_drives.positions.locating import Location, locate
from signsight_drives.tracking.facing import Facing
from signsight_drives.tracking.tracker import Track, Tracker

_RECENT_SIGNS = 4


@dataclass(slots=True)
class _Start:
    """Where a track began, and what has been said of it since."""

    clip: Clip
    time: float
    box: Box
    id: str = ""
    announced: str | None = None
    """The label of its last `confirmed` event."""


@dataclass(slots=True)
class DriveState:
    """All that a drive of one clip carries from frame to frame, as plain data."""

    time: float | None
    tracker: Tracker
    in_force: LimitInForce
    health_check: HealthCheck
    starts: dict[
        int, tuple[float, Box, Annotated[str, Meta(pattern=r"^[0-9a-f]{0,20}\Z")], str | None]
    ]
    """Each track's `_Start`, less its clip."""


class Drive:
    """Its methods take seconds of footage. The tracker and the limit count real seconds."""

    def __init__(self, clip: Clip, defaults: DefaultLimits, stale_seconds: float) -> None:
        self.clip = clip
        self.time: float | None = None
        """Of the last frame that was examined."""
        self.tracker = Tracker(
            Facing(is_named_rear=clip.backwards), is_time_lapse=clip.time_scale > 1
        )
        self.in_force = LimitInForce(defaults, stale_seconds)
        self.health_check = HealthCheck()
        self.recent: deque[SignEvent] = deque(maxlen=_RECENT_SIGNS)
        self._time_scale = clip.time_scale
        self._starts: dict[int, _Start] = {}

    def enter(self, clip: Clip) -> None:
        if clip is not self.clip and not clip.join_is_sure:
            self.in_force.forget()
        self.clip = clip

    @property
    def backwards(self) -> bool:
        return self.tracker.facing.is_backwards

    def health(self, time: float) -> Health:
        return "silent" if self._is_silent(time) else self.health_check.health

    def road(self, time: float) -> Road:
        if self.backwards or self.health(time) != "ok":
            return Road()
        return self.in_force.at(time * self._time_scale)

    def update(
        self, result: FrameResult, time: float, selection: Selection
    ) -> tuple[list[int], list[SignEvent]]:
        """Each detection's track id, and what this frame has settled."""
        step = self.tracker.update(result, time * self._time_scale, selection.min_score)
        visibility, check = result.visibility, self.health_check
        is_still = visibility is not None and check.stillness.holds(visibility.levels)
        speed = self.clip.speed(result.frame.time) if step.seen or is_still else None
        if visibility:
            check.add(visibility, 0 if self.time is None else time - self.time, speed)
        self.in_force.update(step, self.tracker.tracks, speed)
        if self.backwards or self.health(time) != "ok":
            self.in_force.forget()
        if check.health != "ok":  # nor may a sign from before this count after it
            self.in_force.placements.clear()
        self.time = time
        events = self._close(step.ended)
        for track, detection in zip(step.seen, result.detections, strict=True):
            if (start := self._starts.get(track.id)) is None:
                start = self._starts[track.id] = _Start(self.clip, result.frame.time, detection.box)
            label = track.label
            if label in selection.signs and label != start.announced:
                start.announced = label
                events.append(self._event(track, start, label, "confirmed"))
        return [track.id for track in step.seen], events

    def finish(self) -> list[SignEvent]:
        return self._close(self.tracker.finish())

    def state(self) -> DriveState:
        """It is no copy, so it holds only until the next frame."""
        starts = {key: (s.time, s.box, s.id, s.announced) for key, s in self._starts.items()}
        return DriveState(self.time, self.tracker, self.in_force, self.health_check, starts)

    def restore(self, state: DriveState) -> None:
        """Carries on from `state`, under this drive's own settings."""
        self.time, self.health_check = state.time, state.health_check
        facing = replace(state.tracker.facing, is_named_rear=self.clip.backwards)
        self.tracker = replace(
            state.tracker, facing=facing, is_time_lapse=self.tracker.is_time_lapse
        )
        defaults, stale_seconds = self.in_force.defaults, self.in_force.stale_seconds
        self.in_force = replace(state.in_force, defaults=defaults, stale_seconds=stale_seconds)
        self._starts = {key: _Start(self.clip, *start) for key, start in state.starts.items()}

    def _is_silent(self, time: float) -> bool:
        return self.time is not None and (time - self.time) * self._time_scale > SILENT_SECONDS

    def _close(self, tracks: Iterable[Track]) -> list[SignEvent]:
        events = []
        for track in sorted(tracks, key=lambda track: track.motion.last.time):
            start = self._starts.pop(track.id)
            if start.announced is None:
                continue
            if track.label == start.announced:
                events.append(self._event(track, start, start.announced, "passed"))
                self.recent.append(events[-1])
            else:
                events.append(self._event(track, start, start.announced, "withdrawn"))
        return events

    def _event(self, track: Track, start: _Start, label: str, state: EventState) -> SignEvent:
        tally, clip = track.reading.tallies[label], start.clip
        drive_time = track.motion.last.time / self._time_scale
        last_time = drive_time - clip.offset
        start.id = start.id or _id(clip, start.time, start.box)
        is_passed = state == "passed"
        position = clip.sign_position(last_time) if is_passed else clip.position(last_time)
        location = self._locate(track, clip) if is_passed and position else None
        return SignEvent(
            id=start.id,
            state=state,
            camera=clip.camera,
            source=clip.source,
            label=label,
            score=tally.score,
            first_time=start.time,
            last_time=last_time,
            utc=clip.date_time(last_time),
            position=position,
            backwards=self.backwards,
            track_id=track.id,
            drive=clip.drive,
            drive_time=drive_time,
            crop=tally.best.crop,
            crop_box=tally.best.box,
            speed_kmh=clip.speed_kmh(last_time),
            sign_position=location.position if location else None,
            sign_error_m=location.error_m if location else None,
            side=location.side if location else None,
        )

    def _locate(self, track: Track, clip: Clip) -> Location | None:
        if clip.route is None:
            return None
        trail = [
            view._replace(time=clip.route_time(view.time / self._time_scale - clip.offset))
            for view in track.trail
        ]
        return locate(trail, clip.route, fov=clip.fov, backwards=self.backwards)


def photo_event(clip: Clip, sign: Detection) -> SignEvent:
    return SignEvent(
        id=_id(clip, 0, sign.box),
        state="passed",
        camera=clip.camera,
        source=clip.source,
        label=sign.label,
        score=sign.score,
        first_time=0,
        last_time=0,
        utc=clip.date_time(0),
        position=clip.position(0),
        backwards=clip.backwards,
        track_id=None,
        drive=clip.drive,
        drive_time=0,
        crop=sign.crop,
        crop_box=sign.box,
    )


def _id(clip: Clip, time: float, box: Box) -> str:
    """A file gives the same ids wherever it is mounted, so that a database can drop repeats."""
    if clip.is_live:
        footage = clip.camera, str(clip.start)
    else:  # a folder of frames may be the mount point itself, so only a file's name counts
        path = PurePath(clip.source)
        footage = path.name if path.suffix else "", clip.fingerprint
    seed = footage, f"{time:.3f}", [round(edge) for edge in box]
    return hashlib.blake2b(ascii(seed).encode(), digest_size=10).hexdigest()
