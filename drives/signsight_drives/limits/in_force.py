"""Applies signs to the road in the order in which they were passed."""

import math
from dataclasses import dataclass, field

from signsight_drives.countries import DefaultLimits
from signsight_drives.limits.placement import Placement
from signsight_drives.limits.road import Road, Sign, bears_on_limit, road_after
from signsight_drives.tracking.tracker import Step, Track

STALE_SECONDS = 180.0
OPEN_SITES = 4

_TOGETHER_SECONDS = 0.5  # between the last sightings of signs that stand together


@dataclass(slots=True)
class Site:
    """Signs that stand together: on one pole, on a gantry, or across the road from each other."""

    time: float
    signs: dict[int, Sign] = field(default_factory=dict)
    """By track id."""


@dataclass(slots=True)
class LimitInForce:
    defaults: DefaultLimits
    stale_seconds: float = STALE_SECONDS
    placements: dict[int, Placement] = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    """The last few. They stay open, since a hidden sign is given up late, and may come back."""
    before_sites: Road = field(default_factory=Road)
    road: Road = field(default_factory=Road)
    last_sign_time: float = -math.inf

    def at(self, time: float) -> Road:
        return self.road if time - self.last_sign_time <= self.stale_seconds else Road()

    def forget(self) -> None:
        self.sites.clear()
        self.before_sites = self.road = Road()

    def update(self, step: Step, tracks: list[Track], speed: float | None) -> None:
        """`tracks` are those still open. `speed` is the vehicle's, in metres a second."""
        for track in step.seen:
            if track.id not in self.placements and any(map(bears_on_limit, track.reading.tallies)):
                self.placements[track.id] = Placement(track.motion.last, track.motion.last)
            if placement := self.placements.get(track.id):
                placement.notice(track, step, speed)
        for track in step.vanished:
            if sign := self._sign(track):
                self._pass(track, sign, tracks + step.ended)
            elif site := self._site_of({track.id}):  # a nearer look has cleared it
                del site.signs[track.id]
                self._replay()
        for track in step.ended:
            self.placements.pop(track.id, None)
            for placement in self.placements.values():
                placement.abreast.discard(track.id)

    def _sign(self, track: Track) -> Sign | None:
        placement = self.placements.get(track.id)
        sign = placement.sign(track) if placement and not track.is_ring else None
        return sign if sign and any(map(bears_on_limit, sign.labels)) else None

    def _pass(self, track: Track, sign: Sign, tracks: list[Track]) -> None:
        time, abreast = track.motion.last.time, self.placements[track.id].abreast
        if time - self.last_sign_time > self.stale_seconds:
            self.forget()
        site = self._site_of({track.id}) or self._site_of(abreast) or self._site_at(time)
        site.time, site.signs[track.id] = max(site.time, time), sign
        # Those still in view count now, or the first to leave would hold alone for a moment.
        for other in tracks:
            is_new = other.id in abreast and not self._site_of({other.id})
            if is_new and (beside := self._sign(other)):
                site.signs[other.id] = beside
        self.last_sign_time = max(self.last_sign_time, time)
        self._replay()

    def _site_of(self, ids: set[int]) -> Site | None:
        return next((site for site in self.sites if not ids.isdisjoint(site.signs)), None)

    def _site_at(self, time: float) -> Site:
        for site in self.sites:
            if abs(time - site.time) <= _TOGETHER_SECONDS:
                return site
        self.sites.append(Site(time))
        return self.sites[-1]

    def _replay(self) -> None:
        self.sites.sort(key=lambda site: site.time)
        if len(self.sites) > OPEN_SITES:
            oldest = self.sites.pop(0)
            self.before_sites = road_after(self.before_sites, oldest.signs.values(), self.defaults)
        self.road = self.before_sites
        for site in self.sites:
            self.road = road_after(self.road, site.signs.values(), self.defaults)
