"""Follows a vehicle along its route, for the lines and directions that an inventory keeps."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from signsight_core.geometry import within_crop
from signsight_core.labels import limit_on
from signsight_drives.clips import Clip
from signsight_drives.events import SignEvent
from signsight_drives.gps.route import Position
from signsight_drives.health import Health
from signsight_drives.inventory.shapes import bearing
from signsight_drives.inventory.surveys import LimitStretch, Road, Sighting
from signsight_drives.watcher import Update

_STEP_METRES = 10.0
_ROAD_LEGS = 20  # short pieces, so that the spatial index finds only those near a sign
_WATCHFUL_SECONDS = 0.55  # between frames; any more, and a sign may be read too seldom to count
_LOST_SECONDS = 10.0  # between frames; any more, and the way between them is not drawn
_UNNOTICED_SECONDS = 4.0  # for which a camera may be blind before its health says so
_APPROACH_METRES = 25.0
# One GPS step points almost anywhere, so a heading is taken over this much of the road.
_BEHIND_METRES, _AHEAD_METRES, _LEAST_METRES = 15.0, 10.0, 8.0
_SEARCH_SECONDS = [step / 4 for step in range(1, 41)]
_MOMENTS = 9
_OTHER_SIDE = {"left": "right", "right": "left"}
_LIMIT_SIGNS = 8  # how many signs back the one in force may be


class Waypoint(NamedTuple):
    position: Position
    time: float | None
    drive_time: float
    limit: int | None
    origin: str | None


@dataclass
class Leg:
    start: Waypoint
    end: Waypoint
    run: int
    """The same for legs that join up."""
    backwards: bool
    camera_working: bool


class Tracer:
    """Cuts one drive into legs of about ten metres."""

    def __init__(self) -> None:
        self._last: Waypoint | None = None
        self._time: float | None = None
        self._run = 0
        self._is_working = True
        self._recent: deque[Leg] = deque()

    def follow(self, update: Update) -> Leg | None:
        """Takes each examined frame. Returns the leg that it completes."""
        clip, seconds = update.clip, update.result.frame.time
        time = clip.offset + seconds
        gap = 0 if self._time is None else (time - self._time) * clip.time_scale
        if -_LOST_SECONDS < gap < 0:  # a clip may repeat the end of the one before
            return None
        self._time = time
        self._is_working &= gap <= _WATCHFUL_SECONDS and update.health == "ok"
        self._doubt_recent_legs(time - _UNNOTICED_SECONDS / clip.time_scale, update.health)
        position, last = clip.position(seconds), self._last
        if last and (
            position is None
            or abs(gap) >= _LOST_SECONDS
            or abs(position.longitude - last.position.longitude) > 180
        ):
            self._last = last = None
            self._run += 1
        if position is None:
            return None
        here = Waypoint(position, clip.utc(seconds), time, update.limit, update.limit_origin)
        is_same_limit = last and (last.limit, last.origin) == (here.limit, here.origin)
        if last and is_same_limit and last.position.distance(position) < _STEP_METRES:
            return None
        leg = Leg(last, here, self._run, update.backwards, self._is_working) if last else None
        self._last, self._is_working = here, update.health == "ok"
        if leg:
            self._recent.append(leg)
        return leg

    def _doubt_recent_legs(self, since: float, health: Health) -> None:
        while self._recent and self._recent[0].end.drive_time < since:
            self._recent.popleft()
        while self._recent and health != "ok":
            self._recent.pop().camera_working = False


def roads_of(legs: Sequence[Leg]) -> Iterator[Road]:
    for _, alike in groupby(legs, attrgetter("run", "backwards", "camera_working")):
        joined = list(alike)
        for index in range(0, len(joined), _ROAD_LEGS):
            first = joined[index]
            yield Road(
                points=_points(joined[index : index + _ROAD_LEGS]),
                time=first.start.time,
                backwards=first.backwards,
                camera_working=first.camera_working,
            )


def limits_of(legs: Sequence[Leg], signs: Sequence[SignEvent]) -> Iterator[LimitStretch]:
    """`signs` are the drive's limit signs, in the order in which they were last seen."""

    def cause(leg: Leg) -> tuple[int, int | None, str | None, str | None]:
        start = leg.start
        ahead = bisect_right(signs, start.drive_time, key=attrgetter("drive_time"))
        passed = signs[max(0, ahead - _LIMIT_SIGNS) : ahead] if start.origin == "sign" else ()
        ids = [sign.id for sign in passed if limit_on(sign.label) == start.limit]
        return leg.run, start.limit, start.origin, ids[-1] if ids else None

    for (_, limit, origin, event), alike in groupby(legs, cause):
        joined = list(alike)
        if limit and origin:
            yield LimitStretch(
                points=_points(joined),
                time=joined[0].start.time,
                limit=limit,
                origin=origin,
                event=event,
            )


def sighting_of(event: SignEvent, clip: Clip) -> Sighting | None:
    """`clip` is the one in which it was last seen. None if it has no position."""
    if (place := event.sign_position or event.position) is None:
        return None
    sighting = Sighting(
        event=event.id,
        label=event.label,
        score=event.score,
        time=event.utc.timestamp() if event.utc else None,
        in_view=None,
        place=place._replace(heading=_facing(event.heading, backwards=event.backwards)),
        error_m=event.sign_error_m if event.sign_position else None,
        side=_OTHER_SIDE.get(event.side or "") if event.backwards else event.side,
        backwards=event.backwards,
        crop=event.crop,
        crop_box=within_crop(event.crop_box) if event.crop and event.crop_box else None,
    )
    if clip.is_still:
        return sighting
    last = event.drive_time - clip.offset
    first = last - (event.last_time - event.first_time)
    sighting = replace(sighting, in_view=(round(first, 3), round(last, 3)))
    outwards = 1 if event.backwards else -1
    moments = np.linspace(first, last, _MOMENTS)[::outwards].tolist()  # the GPS may end first
    nearest = next((time for time in moments if clip.position(time)), last)
    if (near := _headed(clip, nearest)) is None:
        return sighting
    furthest = _time_away(clip, nearest, outwards * _APPROACH_METRES)
    far = _headed(clip, min(last, max(first, furthest)))
    direction = _facing(near.heading, backwards=event.backwards)
    return replace(
        sighting,
        place=(event.sign_position or near)._replace(heading=direction),
        viewpoints=[near, far or near] if direction is not None else [],
    )


def _points(legs: Sequence[Leg]) -> list[Position]:
    return [legs[0].start.position, *(leg.end.position for leg in legs)]


def _facing(heading: float | None, *, backwards: bool) -> float | None:
    """A sign faces the camera that reads it."""
    return None if heading is None else round(heading + (0 if backwards else 180), 1) % 360


def _headed(clip: Clip, seconds: float) -> Position | None:
    if (position := clip.position(seconds)) is None:
        return None
    behind, ahead = (
        clip.position(_time_away(clip, seconds, metres)) or position
        for metres in (-_BEHIND_METRES, _AHEAD_METRES)
    )
    if behind.distance(ahead) < _LEAST_METRES:
        return position
    return position._replace(heading=bearing(behind, ahead))


def _time_away(clip: Clip, seconds: float, metres: float) -> float:
    """When the vehicle was so far on, or so far back, or as far as its route is known."""
    origin, found = clip.position(seconds), seconds
    for offset in _SEARCH_SECONDS:
        time = seconds + (offset if metres > 0 else -offset) / clip.time_scale
        if origin is None or (position := clip.position(time)) is None:
            break
        found = time
        if origin.distance(position) >= abs(metres):
            break
    return found
