"""Whether a camera can see the road. A blind one would look like a road without signs."""

from dataclasses import dataclass, field
from operator import sub
from typing import Literal

from signsight_core.detection import Visibility

Health = Literal["ok", "dark", "blurred", "frozen", "silent"]

SILENT_SECONDS = 3.0
"""Without a frame for this long, a sign may have been passed unseen."""

_LEAST_LIT = 0.005  # headlights alone light several times as much
_LEAST_SHARPNESS = 0.08  # about a blur of 5 px in a 720p frame
_POOR_SECONDS = 2.0  # longer than a wiper's stroke, or a tunnel's mouth
_RECOVERY_SECONDS = 0.5
_LONGEST_FRAME = 1.0  # seconds that one frame can stand for, so that none decides alone

_STILL_LEVELS = 1.5  # by which an encoder's key frames alter an unchanged picture
_FROZEN_SECONDS = 3.0
_SOONEST_REPEAT = 0.25  # seconds; a camera that doubles its frames repeats them sooner
_REMEMBERED_FRAMES = 64
_FROZEN_SHARE, _THAWED_SHARE = 0.45, 0.2
_STANDING_SPEED, _DRIVING_SPEED = 1.0, 5.0  # metres a second


@dataclass(slots=True)
class Stillness:
    """A picture that stays as it is.

    A waiting vehicle's does too, but its sensor's noise keeps any frame from coming twice. A frozen
    picture that is encoded afresh flickers, but only among a few frames.
    """

    levels: tuple[float, ...] = ()
    """As they were when it began."""
    first_seen: dict[int, float] = field(default_factory=dict)
    """At which of its seconds, by a digest of the frame's levels. The latest to come is last."""
    seconds: float = 0
    repeated_share: float = 0
    """Of the last few seconds' frames."""
    driven_seconds: float = 0
    is_frozen: bool = False

    def holds(self, levels: tuple[float, ...]) -> bool:
        changes = map(abs, map(sub, levels, self.levels))
        return len(levels) == len(self.levels) and max(changes, default=0) <= _STILL_LEVELS

    def add(self, levels: tuple[float, ...], seconds: float, speed: float | None) -> None:
        self.seconds += seconds
        digest = hash(levels)
        first = self.first_seen[digest] = self.first_seen.pop(digest, self.seconds)
        if len(self.first_seen) > _REMEMBERED_FRAMES:
            del self.first_seen[next(iter(self.first_seen))]
        is_repeat = self.seconds - first >= _SOONEST_REPEAT
        if window := min(self.seconds, _FROZEN_SECONDS):
            self.repeated_share += (is_repeat - self.repeated_share) * seconds / window
        is_driving = speed is not None and speed >= _DRIVING_SPEED
        self.driven_seconds = self.driven_seconds + seconds if is_driving else 0
        if self.driven_seconds >= _FROZEN_SECONDS:
            self.is_frozen = True
        elif self.is_frozen:
            self.is_frozen = self.repeated_share >= _THAWED_SHARE
        elif speed is None or speed >= _STANDING_SPEED:
            self.is_frozen = (
                self.seconds >= _FROZEN_SECONDS and self.repeated_share >= _FROZEN_SHARE
            )


@dataclass(slots=True)
class HealthCheck:
    """Judges one camera by its frames' visibility. Only its caller can tell that it is silent."""

    fault: Literal["dark", "blurred"] | None = None
    poor_seconds: float = 0
    stillness: Stillness = field(default_factory=Stillness)

    @property
    def health(self) -> Health:
        return self.fault or ("frozen" if self.stillness.is_frozen else "ok")

    def add(self, visibility: Visibility, seconds: float, speed: float | None) -> None:
        """`seconds` have passed since the last frame. `speed` is in metres a second, by GPS."""
        seconds, is_dark = min(seconds, _LONGEST_FRAME), visibility.lit < _LEAST_LIT
        if is_dark or visibility.sharpness < _LEAST_SHARPNESS:
            self.poor_seconds = min(self.poor_seconds + seconds, _POOR_SECONDS)
            if self.poor_seconds == _POOR_SECONDS:
                self.fault = "dark" if is_dark else "blurred"
        else:
            regained = seconds * _POOR_SECONDS / _RECOVERY_SECONDS
            self.poor_seconds = max(self.poor_seconds - regained, 0)
            if not self.poor_seconds:
                self.fault = None
        if self.stillness.holds(visibility.levels):
            self.stillness.add(visibility.levels, seconds, speed)
        else:
            self.stillness = Stillness(visibility.levels, {hash(visibility.levels): 0})
