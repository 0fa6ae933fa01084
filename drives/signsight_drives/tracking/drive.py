"""One camera's unbroken run of frames, turned into events."""

import hashlib
import os
from collections import deque
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from signsight_core.detection import Detection
from signsight_core.frames import FrameResult
from signsight_drives.clips import Clip
from signsight_drives.events import SignEvent
from signsight_drives.limits import LimitInForce
from signsight_drives.tracking.tracker import Track, Tracker

_RECENT_SIGNS = 4
_BLIND_SECONDS = 3.0  # without a frame, a sign may have been passed unseen


@dataclass(slots=True)
class _Origin:
    clip: Clip
    """Where a track began."""
    first: Detection
    announced: SignEvent | None = None


class Drive:
    def __init__(
        self, clip: Clip, min_score: float, signs: Container[str], stale_seconds: float
    ) -> None:
        self.clip, self._signs = clip, signs
        self.tracker = Tracker(min_score, backwards=clip.backwards)
        self._limit = LimitInForce(stale_seconds)
        self._origins: dict[int, _Origin] = {}
        self.recent: deque[SignEvent] = deque(maxlen=_RECENT_SIGNS)

    def enter(self, clip: Clip) -> None:
        if clip is not self.clip and not clip.join_is_sure:
            self._limit.forget()
        self.clip = clip

    def limit(self, time: float) -> int | None:
        return None if self.clip.backwards else self._limit.at(time)

    def update(self, result: FrameResult, time: float) -> tuple[list[int], list[SignEvent]]:
        """Each detection's track id, and what this frame has settled."""
        was_blind = self.tracker.time is not None and time - self.tracker.time > _BLIND_SECONDS
        step = self.tracker.update(result.detections, time, result.width, result.height)
        self._limit.update(step)
        if was_blind:
            self._limit.forget()
        events = self._close(step.ended)
        for track, detection in zip(step.seen, result.detections, strict=True):
            if (origin := self._origins.get(track.id)) is None:
                origin = self._origins[track.id] = _Origin(self.clip, detection)
            label = track.reading.label
            if label in self._signs and not (origin.announced and origin.announced.label == label):
                origin.announced = self._event(track, origin, "confirmed")
                events.append(origin.announced)
        return [track.id for track in step.seen], events

    def finish(self) -> list[SignEvent]:
        return self._close(self.tracker.finish())

    def _close(self, tracks: Iterable[Track]) -> list[SignEvent]:
        events = []
        for track in sorted(tracks, key=lambda track: track.motion.last.time):
            origin = self._origins.pop(track.id)
            if track.reading.label in self._signs:
                events.append(self._event(track, origin, "passed"))
                self.recent.append(events[-1])
            elif origin.announced:
                events.append(self._event(track, origin, "withdrawn"))
        return events

    def _event(
        self, track: Track, origin: _Origin, state: Literal["confirmed", "passed", "withdrawn"]
    ) -> SignEvent:
        label = track.reading.likeliest
        if state == "withdrawn" and origin.announced:
            label = origin.announced.label
        tally, motion, clip = track.reading.tallies[label], track.motion, origin.clip
        first_time, last_time = motion.first.time - clip.offset, motion.last.time - clip.offset
        return SignEvent(
            origin.announced.id if origin.announced else _id(clip, first_time, origin.first),
            state,
            clip.camera,
            clip.source,
            label,
            tally.score,
            first_time,
            last_time,
            _utc(clip, last_time),
            clip.position(last_time),
            clip.backwards,
            track.id,
            clip.drive,
            motion.last.time,
            tally.best.crop,
        )


def photo_event(clip: Clip, sign: Detection) -> SignEvent:
    return SignEvent(
        _id(clip, 0, sign),
        "passed",
        clip.camera,
        clip.source,
        sign.label,
        sign.score,
        0,
        0,
        _utc(clip, 0),
        clip.position(0),
        clip.backwards,
        None,
        clip.drive,
        0,
        sign.crop,
    )


def _id(clip: Clip, time: float, first: Detection) -> str:
    """A file gives the same ids on every run, so that a database can drop repeats."""
    place = clip.start if clip.is_live else os.path.realpath(clip.source)
    seed = clip.camera, place, round(time, 3), [round(edge) for edge in first.box]
    return hashlib.blake2b(ascii(seed).encode(), digest_size=10).hexdigest()


def _utc(clip: Clip, seconds: float) -> datetime | None:
    return None if clip.start is None else datetime.fromtimestamp(clip.start + seconds, UTC)
