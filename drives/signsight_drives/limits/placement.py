"""Whom a sign is for, as far as its place and its motion tell.

A box's offset from the frame's middle, divided by its size, is the sign's offset from the
vehicle's path in widths of the sign, whatever the distance or the lens.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from signsight_core.labels import letters_and_digits
from signsight_drives.limits.road import Sign
from signsight_drives.tracking.motion import Sighting
from signsight_drives.tracking.tracker import Step, Track

_PLATE = "supplementaryplate"
_PLATE_SECONDS = 0.1  # for which a plate must be seen with its sign

_ABREAST_RATIO = 1.5  # of two signs' sizes in one frame
_ONE_POLE_RATIO = 3.0  # a town's name is much wider than the limit under it
_ASIDE_WIDTHS = 12.0  # 9 m for a sign of the usual size
_VERGE_WIDTHS = 2.5
_LOW_WIDTHS = 0.75  # above the camera
_PITCHING = 0.008  # of the frame: so much of a rise may be the vehicle's own
_MIDDLE = 0.2  # of the frame, from its centre

_STEADY_SECONDS = 3.0  # at one size
_FOLLOWED_SECONDS = 1.0  # dead ahead, on top of those
_TWO_SECONDS_AWAY, _THREE_SECONDS_AWAY = 1 / 2, 1 / 3  # as rates of growth
_LEAST_METRES, _FURTHEST_METRES = 50.0, 400.0
_LARGEST_SIGN = 1.8  # metres at which it would fill the frame: 2.4 m wide, for a usual lens
_SHARE_NOISE = 0.1


@dataclass(slots=True)
class Placement:
    """What has been noticed of one track."""

    nearest: Sighting
    steady_since: Sighting
    """It has kept this size ever since."""
    abreast: set[int] = field(default_factory=set)
    """The tracks at its distance when it was last seen with them."""
    plate_seconds: float = 0
    followed_seconds: float = 0
    """At a steady size and dead ahead."""
    metres: float = 0
    """How far the vehicle has gone with it in view, by GPS."""
    is_on_vehicle: bool = False
    other_road_side: float = 0
    """Above 0 if it and its twin flank a road to the right, and below 0 to the left."""

    def notice(self, track: Track, step: Step, speed: float | None) -> None:
        """`track` is in the step's frame. `speed` is the vehicle's, in metres a second."""
        last = track.motion.last
        others = [other for other in step.seen if other is not track]
        if last.size >= self.nearest.size and not last.is_cut:
            self.nearest = last
        if not last.is_as_large_as(self.steady_since):
            self.steady_since = last
        if last.is_dead_ahead and self._is_steady(last):
            self.followed_seconds += step.seconds
        if _has_plate(last, others):
            self.plate_seconds += step.seconds
        self.metres += (speed or 0) * step.seconds
        self.is_on_vehicle |= self._keeps_up(track) or self._is_overtaken(last, others)
        for other in others:
            if not _are_abreast(last, other.motion.last):
                self.abreast.discard(other.id)
                continue
            self.abreast.add(other.id)
            if other.reading.likeliest == track.reading.likeliest:
                self.other_road_side = last.x if _flank_other_road(last, other.motion.last) else 0

    def sign(self, track: Track) -> Sign | None:
        """What the track means to this vehicle, or None if it is surely not for it."""
        motion, reading, rate = track.motion, track.reading, track.motion.growth.rate
        # From afar, a bend puts both of our own on one side, but the inner one then crosses over.
        is_for_other_road = self.other_road_side * self.nearest.x > 0
        if rate < 0 or self.is_on_vehicle or is_for_other_road or not reading.is_something:
            return None
        was_followed = self.followed_seconds >= _FOLLOWED_SECONDS
        if not rate and self._is_steady(motion.last):
            never_neared = self.steady_since.time == motion.first.time
            if never_neared or was_followed:
                return None
        may_be_on_vehicle = (
            not rate or was_followed or self._creeps_up(track) or self._grows_too_slowly(track)
        )
        is_aside = abs(_widths_across(self.nearest)) > _ASIDE_WIDTHS
        has_plate = self.plate_seconds >= _PLATE_SECONDS
        labels = tuple(reading.candidates)
        is_read = labels == (reading.label,)
        return Sign(labels, is_sure=is_read and not (may_be_on_vehicle or is_aside or has_plate))

    def _is_steady(self, last: Sighting) -> bool:
        return last.time - self.steady_since.time >= _STEADY_SECONDS

    def _creeps_up(self, track: Track) -> bool:
        """A sticker closes slowly. So may a sign, but it rises and goes out by the frame's edge."""
        first, last, nearest = track.motion.first, track.motion.last, self.nearest
        is_low = first.y - nearest.y < _LOW_WIDTHS * (nearest.size - first.size) + _PITCHING
        is_mid_frame = not last.is_cut and math.hypot(last.x, last.y) < _MIDDLE
        rate = track.motion.growth.rate
        if is_mid_frame and rate < _THREE_SECONDS_AWAY:
            return True
        return rate < _TWO_SECONDS_AWAY and (is_low or nearest.is_dead_ahead)

    def _grows_too_slowly(self, track: Track) -> bool:
        """Were it fixed, it would be larger than any sign, to have grown so little in so far."""
        share_covered = self._share_covered(track) + _SHARE_NOISE
        return self.metres * track.motion.first.size > _LARGEST_SIGN * share_covered

    def _share_covered(self, track: Track) -> float:
        """Of its distance when it was first seen."""
        return 1 - track.motion.first.size / self.nearest.size

    def _keeps_up(self, track: Track) -> bool:
        """Were it fixed, it would have been out of sight at first, to have grown so little."""
        return self.metres > max(_LEAST_METRES, _FURTHEST_METRES * self._share_covered(track))

    def _is_overtaken(self, last: Sighting, others: Sequence[Track]) -> bool:
        """While it kept its distance, a sign has come from further off and gone by."""
        return self._is_steady(last) and any(
            other.reading.label
            and other.motion.first.time >= self.steady_since.time
            and other.motion.last.size > 2.5 * other.motion.first.size
            and other.motion.first.size < 1.25 * last.size
            for other in others
        )


def _widths_across(seen: Sighting) -> float:
    return seen.x / seen.size


def _are_abreast(one: Sighting, other: Sighting) -> bool:
    small, large = sorted((one.size, other.size))
    share_pole = math.hypot(one.x - other.x, one.y - other.y) < 1.5 * large
    return large / small < (_ONE_POLE_RATIO if share_pole else _ABREAST_RATIO)


def _flank_other_road(one: Sighting, twin: Sighting) -> bool:
    """Twin signs stand on both verges of their road. Ours would run between them."""
    inner, outer = sorted((_widths_across(one), _widths_across(twin)), key=abs)
    return inner * outer > 0 and abs(inner) > _VERGE_WIDTHS and abs(outer) > _ASIDE_WIDTHS


def _has_plate(sign: Sighting, others: Sequence[Track]) -> bool:
    """A plate belongs to the sign above it or, where there is none, to the sign below."""
    plates = [other.motion.last for other in others if _is_plate(other)]
    signs = [other.motion.last for other in others if not _is_plate(other)]
    return any(
        _is_under(plate, sign)
        or (_is_under(sign, plate) and not any(_is_under(plate, other) for other in signs))
        for plate in plates
    )


def _is_plate(track: Track) -> bool:
    return letters_and_digits(track.reading.likeliest) == _PLATE


def _is_under(lower: Sighting, upper: Sighting) -> bool:
    size = max(lower.size, upper.size)
    is_in_line = (
        abs(lower.x - upper.x) < 0.6 * size and 0.45 * size < lower.y - upper.y < 1.5 * size
    )
    return is_in_line and _are_abreast(lower, upper)
