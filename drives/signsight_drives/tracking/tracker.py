"""Follows the signs in one camera's frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from signsight_core.detection import Detection
from signsight_core.frames import FrameResult
from signsight_drives.tracking.facing import Facing
from signsight_drives.tracking.motion import Forecast, Motion, Sighting
from signsight_drives.tracking.reading import Reading
from signsight_drives.tracking.trail import View, extend_trail
from signsight_drives.tracking.zones import is_ring_of, is_zone_plate

MOST_TRACKS = 256

_MOST_DEVIATIONS = 14.0
# A sure read of another label may be a misreading of any sign that was seen a moment ago and has no
# box of its own: as two tracks, each label would look undisputed. Otherwise, such a box must be
# just where the sign should be. Any further off, it is the next sign on the pole.
_MISREAD_SECONDS = 1.05
_MISREAD_MISS = 0.6
_MISREAD_DEVIATIONS = 10.0
_LONGEST_FRAME = 0.4  # seconds that one frame can stand for
# How many seconds a sign may go unseen: once it should have left the frame; while it should be in
# view; while it is still far ahead; and while the vehicle waits at it and others pass in between.
_LEAVING, _HIDDEN, _FAR_AHEAD, _WAITING = 0.4, 2.0, 5.0, 60.0


@dataclass(slots=True, eq=False)
class Track:
    id: int
    motion: Motion
    reading: Reading
    in_sight: bool = True
    has_voted: bool = False
    """On which way the camera faces."""
    is_ring: bool = False
    """On a zone's plate, which has a track of its own."""
    trail: list[View] = field(default_factory=list)

    @property
    def label(self) -> str | None:
        """What it is as a physical sign, while that is known."""
        return None if self.is_ring else self.reading.label


@dataclass(slots=True)
class Step:
    seconds: float
    """How long the frame stands for."""
    seen: list[Track]
    """One for each detection."""
    vanished: list[Track]
    """Just gone out of sight. One that is only hidden may come back."""
    ended: list[Track]


@dataclass(slots=True)
class Tracker:
    facing: Facing = field(default_factory=Facing)
    tracks: list[Track] = field(default_factory=list)
    time: float | None = None
    last_id: int = 0
    is_time_lapse: bool = False
    """Its frames may be further apart than a sign can be hidden for."""

    def update(self, result: FrameResult, time: float, min_score: float) -> Step:
        """`time` must rise from call to call."""
        detections, width, height = result.detections, result.width, result.height
        previous = time if self.time is None else self.time
        seconds, self.time = min(time - previous, _LONGEST_FRAME), time
        sightings = [Sighting.of(found.box, time, width, height) for found in detections]
        forecasts = {
            track: track.motion.forecast(time, backwards=self._recedes(track))
            for track in self.tracks
            if time - track.motion.last.time <= _patience(track)
            or (self.is_time_lapse and track.motion.last.time == previous)
        }
        matches = self._match(forecasts, detections, sightings, time, min_score)
        step = Step(seconds, seen=[], vanished=[], ended=[])
        for index, (detection, seen) in enumerate(zip(detections, sightings, strict=True)):
            if track := matches.get(index):
                track.motion.add(seen, seconds_missed=previous - track.motion.last.time)
                track.in_sight = True
            else:
                self.last_id += 1
                track = Track(self.last_id, Motion.starting_at(seen), Reading())
                self.tracks.append(track)
            if not seen.is_cut:
                extend_trail(track.trail, View.of(detection.box, time, width, height))
            track.reading.add(
                detection,
                seen,
                seconds,
                is_sure=detection.score >= min_score,
                is_repeat=track.motion.is_standing,
                backwards=self._recedes(track),
            )
            if track.reading.label and not track.has_voted:
                track.has_voted = self.facing.vote(track.motion)
            step.seen.append(track)
        _mark_rings(step.seen)
        side, surplus = 2 * max(width, height), len(self.tracks) - MOST_TRACKS
        for track in self.tracks:
            if not (unseen := time - track.motion.last.time):
                continue
            due = forecasts.get(track)
            is_outside = due and (abs(due.x) > width / side or abs(due.y) > height / side)
            is_over = due is None or (is_outside and unseen >= _LEAVING) or surplus > 0
            if track.in_sight and (is_over or unseen > _HIDDEN):
                track.in_sight = False
                step.vanished.append(track)
            if is_over:
                step.ended.append(track)
                surplus -= 1
        if step.ended:
            self.tracks = [track for track in self.tracks if track not in step.ended]
        return step

    def finish(self) -> list[Track]:
        ended, self.tracks = self.tracks, []
        return ended

    def _recedes(self, track: Track) -> bool:
        """By its own motion once that shows, since a vehicle may reverse."""
        rate = track.motion.growth.rate
        return rate < 0 if rate else self.facing.is_backwards

    def _match(
        self,
        forecasts: dict[Track, Forecast],
        detections: Sequence[Detection],
        sightings: Sequence[Sighting],
        time: float,
        min_score: float,
    ) -> dict[int, Track]:
        """Each detection's track, by index, the best fits first."""
        pairs = []
        for track, forecast in forecasts.items():
            # A vague forecast fits anything a little, and must not beat an exact one.
            unseen = min(time - track.motion.last.time, _HIDDEN)
            vagueness = min(4.0, forecast.across / forecast.size) + 4 * unseen
            backwards = self._recedes(track)
            is_fresh = unseen <= _MISREAD_SECONDS
            for index, seen in enumerate(sightings):
                if not track.motion.may_become(seen, backwards=backwards):
                    continue
                deviations, miss = forecast.misfit(seen)
                read = detections[index]
                is_misread = read.label != track.reading.likeliest
                is_off = miss > _MISREAD_MISS or deviations > _MOST_DEVIATIONS / 2
                if is_misread and is_off and not (is_fresh and read.score >= min_score):
                    continue
                if deviations <= _MOST_DEVIATIONS:
                    # A stray box must not take a known sign's later reads from it.
                    doubt = (0 if track.reading.label else 3) + is_misread * _MISREAD_DEVIATIONS
                    pairs.append((deviations + vagueness + doubt, index, track))
        matches: dict[int, Track] = {}
        for _, index, track in sorted(pairs, key=lambda pair: pair[0]):
            if index not in matches and track not in matches.values():
                matches[index] = track
        return matches


def _mark_rings(seen: list[Track]) -> None:
    for plate in seen:
        if (label := plate.label) and is_zone_plate(label):
            for track in seen:
                ring = track.motion.last
                track.is_ring |= is_ring_of(label, plate.motion.last, track.reading.likeliest, ring)


def _patience(track: Track) -> float:
    if track.reading.label is None:
        return _HIDDEN
    if track.motion.is_standing:
        return _WAITING
    return min(max(_HIDDEN, track.motion.seconds_to_go), _FAR_AHEAD)
