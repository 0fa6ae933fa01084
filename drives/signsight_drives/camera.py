"""A camera that sends its frames and GPS fixes to a server, which may change as it drives."""

import secrets
import time
import zlib
from dataclasses import dataclass, replace
from functools import cached_property

from signsight_core.errors import SettingError
from signsight_core.frames import FrameResult, ModelInfo
from signsight_drives import resume
from signsight_drives.clips import Clip
from signsight_drives.countries import default_limits
from signsight_drives.drive import Drive
from signsight_drives.events import SignEvent
from signsight_drives.gps.live import LiveRoute
from signsight_drives.gps.route import Fix, Position, as_heading
from signsight_drives.health import SILENT_SECONDS
from signsight_drives.limits.road import bears_on_limit
from signsight_drives.positions.path import SECONDS_AFTER, SECONDS_BEFORE
from signsight_drives.resume import Checkpoint, TokenError
from signsight_drives.watcher import SignWatcher, Update

LONGEST_NAME = 128
MOST_FIXES_AHEAD = 1024

_FURTHEST_SECONDS = 1e10  # from a clock's zero, either way
_TOKEN_SECONDS = 0.25


@dataclass(frozen=True, kw_only=True)
class CameraOptions:
    name: str
    country: str | None = None
    min_score: float | None = None
    signs: tuple[str, ...] = ()
    epoch: float | None = None
    """The POSIX time at which its clock reads 0."""
    is_live: bool = False
    """Without an epoch, this machine's clock dates it."""
    backwards: bool = False
    fov: float | None = None

    def __post_init__(self) -> None:
        if not (self.name.strip() and len(self.name) <= LONGEST_NAME and self.name.isprintable()):
            raise SettingError(f"a camera needs a name of 1 to {LONGEST_NAME} printable characters")
        if self.country and len(self.country) > len("BE-VLG"):
            raise SettingError("a country is a code such as DE or GB")
        if self.epoch is not None and abs(self.epoch) > _FURTHEST_SECONDS:
            raise SettingError("the epoch is centuries away: give it in microseconds")
        if self.fov is not None and not 10 <= self.fov <= 190:
            raise SettingError(f"fov must be from 10 to 190 degrees, not {self.fov:g}")


@dataclass(eq=False)
class _RemoteClip(Clip):
    """Its source is a client's text, which must never be opened as a file."""

    footage: str = ""

    @cached_property
    def fingerprint(self) -> str:
        return f"{self.camera} {self.footage}"


class _OpenWatcher(SignWatcher):
    """Lays its drives open, which the public one does not."""

    def drive_of(self, clip: Clip) -> Drive:
        return self._drive_of(clip)


class Camera:
    """Times are seconds on the camera's own clock."""

    def __init__(self, model: ModelInfo, options: CameraOptions, token: bytes = b"") -> None:
        """Raises SettingError, which is a TokenError if the token is at fault."""
        self._model, self._options = model, options
        self._route = LiveRoute(most=2 * MOST_FIXES_AHEAD)
        self._clip = _RemoteClip(
            options.name,
            start=options.epoch,
            route=self._route,
            backwards=options.backwards,
            fov=options.fov,
            has_warned=True,  # a server's log is no place for a client's missing fixes
            footage=secrets.token_hex(8) if options.epoch is None else repr(options.epoch),
        )
        self._watcher = _OpenWatcher(
            model,
            min_score=options.min_score,
            signs=options.signs,
            clips=[self._clip],
            country=options.country,
        )
        self.wanted = self._watcher.wanted
        self.unit = default_limits(options.country).unit if options.country else ""
        self.time: float | None = None
        """Of the last frame that was examined."""
        self._rules = self._rules_digest()
        self._token_time = -_FURTHEST_SECONDS
        self._token_news: object = None
        if token:
            self._restore(resume.from_token(token))

    def add_fix(self, seconds: float, position: Position) -> None:
        if abs(seconds) > _FURTHEST_SECONDS:
            return
        self._set_clock(seconds)
        position = position._replace(heading=as_heading(position.heading))
        self._route.offer(Fix(self._clip.route_time(seconds), position))
        fixes = self._route.fixes
        # A live camera's GPS may well go on while its picture has failed.
        if len(fixes) > MOST_FIXES_AHEAD and not self._options.is_live:
            oldest = fixes[-MOST_FIXES_AHEAD - 1]
            if self.time is None or oldest.time > self._clip.route_time(self.time):
                raise SettingError(
                    f"over {MOST_FIXES_AHEAD} fixes are ahead of the frames: send both in order"
                )

    def update(self, result: FrameResult) -> Update:
        """Takes each frame's result in order. One with an unusable time becomes an error."""
        frame = result.frame
        if abs(frame.time) > _FURTHEST_SECONDS:
            frame = replace(frame, time=self.time or 0)
            result = FrameResult(frame, error="its time is centuries away")
        elif not (result.error or result.skipped):
            if self.time is not None and frame.time <= self.time:
                result = FrameResult(frame, error="its time is not later than the last frame's")
            else:
                self._set_clock(frame.time)
                self.time = frame.time
        if result.model is not None and result.model is not self._model:
            self._model = result.model
            self._rules = self._rules_digest()
        update = self._watcher.update(result)
        if self.time is None or frame.time < self.time - SILENT_SECONDS:  # nothing is known of then
            return replace(update, limit=None, limit_origin=None, health="silent")
        return update

    def finish(self) -> list[SignEvent]:
        return self._watcher.finish()

    def token_after(self, update: Update) -> bytes:
        """Empty if the last one is recent, and nothing of note has happened since."""
        if self.time is None or update.result.error or update.result.skipped:
            return b""
        drive = self._watcher.drive_of(self._clip)
        news = update.limit, update.health, drive.tracker.last_id
        is_recent = self.time - self._token_time < _TOKEN_SECONDS
        if is_recent and news == self._token_news and not update.events:
            return b""
        self._token_time, self._token_news = self.time, news
        since = min((track.motion.first.time for track in drive.tracker.tracks), default=self.time)
        start, end = map(self._clip.route_time, (since - SECONDS_BEFORE, self.time + SECONDS_AFTER))
        checkpoint = Checkpoint(
            camera=self._options.name,
            footage=self._clip.footage,
            epoch=self._clip.start,
            rules=self._rules,
            fixes=self._route.outline(start, end, resume.MOST_FIXES),
            drive=drive.state(),
        )
        return resume.to_token(checkpoint)

    def _restore(self, checkpoint: Checkpoint) -> None:
        if checkpoint.camera != self._options.name:
            raise TokenError("is another camera's")
        if self._options.epoch not in (None, checkpoint.epoch):
            raise TokenError("is for another epoch")
        if len(checkpoint.footage) > LONGEST_NAME:
            raise TokenError("is not valid")
        self._clip.start, self._clip.footage = checkpoint.epoch, checkpoint.footage
        for fix in checkpoint.fixes:
            self._route.offer(fix)
        if not resume.knows_labels(checkpoint.drive, set(self._model.labels)):
            raise TokenError("holds signs that this server's model does not know")
        drive = self._watcher.drive_of(self._clip)
        drive.restore(checkpoint.drive)
        if checkpoint.rules != self._rules:
            drive.in_force.forget()
        self.time = drive.time

    def _set_clock(self, seconds: float) -> None:
        if self._clip.start is None and self._options.is_live and not self._has_begun():
            self._clip.start = time.time() - seconds

    def _has_begun(self) -> bool:
        return self.time is not None or bool(self._route.fixes)

    def _rules_digest(self) -> int:
        signs = sorted(filter(bears_on_limit, self._model.labels))
        return zlib.crc32(ascii((default_limits(self._options.country), signs)).encode())
