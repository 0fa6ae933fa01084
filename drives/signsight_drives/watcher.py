"""Turns any stream of results into signs and the limit in force."""

import logging
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple, TypedDict

from signsight_core.detection import Detection
from signsight_core.errors import SettingError
from signsight_core.frames import FrameResult, ModelInfo
from signsight_core.media.pictures import PICTURE_SUFFIXES
from signsight_core.selection import ALL_SIGNS, Selection, sign_names
from signsight_drives.clips import Clip
from signsight_drives.countries import default_limits
from signsight_drives.drive import Drive, photo_event
from signsight_drives.events import SignEvent
from signsight_drives.health import Health
from signsight_drives.limits.in_force import STALE_SECONDS
from signsight_drives.limits.road import LimitOrigin, bears_on_limit

MOST_SOURCES = 1024

_WEAK_SHARE = 0.5  # of min_score

log = logging.getLogger(__name__)


class Reads(NamedTuple):
    """All that was weighed in a frame: weak reads and other labels too."""

    detections: Sequence[Detection]
    track_ids: Sequence[int]
    """One for each detection, or none if the frame was not tracked."""
    selection: Selection


@dataclass(frozen=True, slots=True)
class Update:
    result: FrameResult
    """With only the detections that were asked for, each with its track id."""
    clip: Clip
    events: tuple[SignEvent, ...] = ()
    limit: int | None = None
    """The speed limit in force, in the unit of the signs, or None while that is unknown."""
    recent: tuple[SignEvent, ...] = ()
    """The last few signs passed on this drive, oldest first."""
    limit_origin: LimitOrigin | None = None
    """Whether `limit` was on a sign, or is the country's default for this kind of road."""
    backwards: bool = False
    """A rear camera's, as its clip says or as its signs show by receding."""
    reads: Reads | None = field(default=None, repr=False)
    health: Health = "ok"
    """Unless it is `ok`, the camera cannot see the road, and the limit is unknown."""


class StreamFilter(TypedDict):
    min_score: float | None
    score_share: float
    signs: str
    visibility: bool


class SignWatcher:
    """Tracks each source apart. It holds no connection, so it outlives any one server."""

    def __init__(
        self,
        model: ModelInfo,
        *,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        clips: Iterable[Clip] | Mapping[str, Clip] = (),
        stale_seconds: float = STALE_SECONDS,
        country: str | None = None,
    ) -> None:
        """`country` is an ISO 3166 code. With it, national defaults hold where no sign does."""
        self._model, self._min_score, self._signs = model, min_score, sign_names(signs)
        self._selection = Selection.of(model, min_score, self._signs)
        self._defaults = default_limits(country)
        self._clips = clips if isinstance(clips, Mapping) else {c.source: c for c in clips}
        self._stale_seconds = stale_seconds
        self._drives: dict[str, Drive] = {}
        self._file: Clip | None = None

    @property
    def wanted(self) -> StreamFilter:
        """Arguments for `Client.stream`: weak reads and other labels are evidence too."""
        return {
            "min_score": self._min_score,
            "score_share": _WEAK_SHARE,
            "signs": ALL_SIGNS,
            "visibility": True,
        }

    def events(self, results: Iterable[FrameResult]) -> Iterator[SignEvent]:
        """Records the signs still in view when `results` ends, even by an error."""
        try:
            for result in results:
                yield from self._settled_by(result)
        except (Exception, KeyboardInterrupt):
            yield from self.finish()
            raise
        yield from self.finish()

    async def events_async(self, results: AsyncIterable[FrameResult]) -> AsyncIterator[SignEvent]:
        try:
            async for result in results:
                for event in self._settled_by(result):
                    yield event
        except Exception:
            for event in self.finish():
                yield event
            raise
        for event in self.finish():
            yield event

    def update(self, result: FrameResult) -> Update:
        """Takes each source's results in order. Call `finish` after the last."""
        if result.model is not None and result.model is not self._model:
            self._follow(result.model)
        frame = result.frame
        clip = self._clips.get(frame.source) or self._unplanned(frame.source)
        events = self._leave_file(clip)
        if clip.is_still:
            asked = self._as_asked(result, [])
            events += [photo_event(clip, found) for found in asked.detections]
            reads = Reads(result.detections, (), self._selection)
            return Update(asked, clip, tuple(events), backwards=clip.backwards, reads=reads)
        time, ids = clip.offset + frame.time, list[int]()
        is_examined = not (result.error or result.skipped)
        drive = self._drives.get(clip.drive)
        latest = drive.time if drive and is_examined else None
        if latest == time == 0 and frame.number:
            raise SettingError("tracking needs each frame's time: send Frame(picture, time)")
        if latest is not None and time < latest and not clip.offset:  # it has begun again
            events += self.finish(clip.drive)
            drive = latest = None
        if drive is None:
            if len(self._drives) >= MOST_SOURCES:
                events += self.finish(next(iter(self._drives)))
            drive = self._drive_of(clip)
        self._drives.pop(clip.drive, None)
        self._drives[clip.drive] = drive  # last, so that the longest silent is first
        drive.enter(clip)
        # Some dashcams begin a clip with the last second of the one before.
        if is_examined and (latest is None or time > latest):
            if clip.is_live:
                clip.set_clock(frame.time)
            ids, settled = drive.update(result, time, self._selection)
            events += settled
        road = drive.road(time)
        return Update(
            self._as_asked(result, ids),
            clip,
            events=tuple(events),
            limit=road.limit,
            recent=tuple(drive.recent),
            limit_origin=road.origin,
            backwards=drive.backwards,
            reads=Reads(result.detections, ids, self._selection),
            health=drive.health(time),
        )

    def finish(self, drive: str | None = None) -> list[SignEvent]:
        """Records the signs still in view: in one source or drive, or by default in all."""
        names = [name for name in self._drives if drive in (None, name)]
        return [event for name in names for event in self._drives.pop(name).finish()]

    def _drive_of(self, clip: Clip) -> Drive:
        """The one that `clip` is part of, which is begun if it is new."""
        if clip.drive not in self._drives:
            self._drives[clip.drive] = Drive(clip, self._defaults, self._stale_seconds)
        return self._drives[clip.drive]

    def _follow(self, model: ModelInfo) -> None:
        """The server has loaded another model. Raises SettingError if it lacks a named sign."""
        selection = Selection.of(model, self._min_score, self._signs)
        if lost := sorted(self._selection.signs - selection.signs):
            log.warning(
                "the model is now %s, which does not report %s", model.name, ", ".join(lost)
            )
        if any(map(bears_on_limit, set(self._model.labels) - set(model.labels))):
            for drive in self._drives.values():  # the sign that ends its limit might go unseen
                drive.in_force.forget()
        self._model, self._selection = model, selection

    def _settled_by(self, result: FrameResult) -> tuple[SignEvent, ...]:
        frame = result.frame
        if result.error:  # or a missing file would look like a road without signs
            log.warning("%s, frame %d: %s", frame.source, frame.number, result.error)
        elif result.truncated:
            log.warning(
                "%s, frame %d: too many signs to report them all", frame.source, frame.number
            )
        return self.update(result).events

    def _unplanned(self, source: str) -> Clip:
        if drive := self._drives.get(source):
            return drive.clip
        return Clip(source, is_still=PurePath(source).suffix.lower() in PICTURE_SUFFIXES)

    def _leave_file(self, clip: Clip) -> list[SignEvent]:
        if clip.is_live:
            return []
        left, self._file = self._file, clip
        return self.finish(left.drive) if left and left is not clip and left.ends_drive else []

    def _as_asked(self, result: FrameResult, ids: list[int]) -> FrameResult:
        if not result.detections:
            return result
        detections = tuple(
            replace(found, track_id=ids[index] if ids else None)
            for index, found in enumerate(result.detections)
            if self._selection.wants(found)
        )
        return replace(result, detections=detections)
