"""The vehicle's smooth path through noisy fixes, and how far off it may be.

It is a Gaussian process. How noisy the receiver is and how hard the vehicle turns and brakes are
both judged from the fixes. Places are complex numbers of metres: east + north * 1j.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from signsight_drives.gps.route import Position, Route

Reals: TypeAlias = NDArray[np.float64]
Places: TypeAlias = NDArray[np.complex128]

SECONDS_BEFORE, SECONDS_AFTER = 10.0, 5.0
"""How far beyond a sign's views the fixes are used, where the route has them."""

_FIX_STEP = 0.9  # seconds; a faster receiver only repeats its errors
_FEWEST_FIXES = 3
_MOST_FIXES = 56  # larger matrices wake BLAS's threads, which then spin on the detector's cores
# Standard deviations, east and north alike.
_JITTERS = np.array([0.2, 0.6, 1.2, 2.0, 3.2, 6.0])  # metres, from fix to fix
_ACCELERATIONS = np.array([0.3, 0.8, 2.0])  # metres a second squared
_DRIFT, _DRIFT_SECONDS = 2.3, 120.0  # metres of error that neighbouring fixes share
_ANY_PLACE, _ANY_SPEED = 300.0, 30.0
_MANOEUVRE_SECONDS = 4.0
_INSTANT = 0.25  # seconds over which a velocity is taken
_MOST_MODES = 8


@dataclass(frozen=True)
class VehiclePath:
    origin: Position
    times: Reals
    """Of the fixes, in seconds from `start`."""
    start: float
    places: Places
    acceleration: float
    precision: Reals
    """The inverse of the fixes' covariance."""

    @classmethod
    def around(cls, route: Route, first: float, last: float) -> "VehiclePath | None":
        """None if there are too few fixes near those times."""
        found = route.between(first - SECONDS_BEFORE, last + SECONDS_AFTER)
        step = max(_FIX_STEP, (SECONDS_BEFORE + last - first + SECONDS_AFTER) / _MOST_FIXES)
        fixes = found[:1]
        for fix in found:
            if fix.time - fixes[-1].time >= step:
                fixes.append(fix)
        if len(fixes) < _FEWEST_FIXES:
            return None
        start, origin = fixes[len(fixes) // 2]
        times = np.array([fix.time - start for fix in fixes])
        places = np.array([complex(*origin.metres_to(fix.position)) for fix in fixes])
        drift = _DRIFT**2 * np.exp(-abs(times[:, None] - times) / _DRIFT_SECONDS)
        motions = _covariance(times, times, _ACCELERATIONS[:, None, None])
        jitters = _JITTERS[:, None, None] ** 2 * np.eye(len(times))
        covariances = motions[:, None] + drift + jitters
        east_north = np.stack([places.real, places.imag], 1)
        misfits = (east_north * np.linalg.solve(covariances, east_north)).sum((-2, -1))
        misfits += 2 * np.linalg.slogdet(covariances).logabsdet
        motion, jitter = np.unravel_index(misfits.argmin(), misfits.shape)
        precision = np.linalg.inv(covariances[motion, jitter])
        return cls(origin, times, start, places, float(_ACCELERATIONS[motion]), precision)

    def at(self, times: Reals) -> tuple[Places, Places]:
        """The likeliest places and velocities."""
        shared = _covariance(self._instants(times), self.times, self.acceleration)
        return _places_and_velocities(shared @ (self.precision @ self.places))

    def modes(self, times: Reals) -> tuple[Places, Places]:
        """The main ways in which `at` may be wrong: a row for each, one standard deviation long."""
        instants = self._instants(times)
        shared = _covariance(instants, self.times, self.acceleration)
        doubt = _covariance(instants, instants, self.acceleration)
        values, vectors = np.linalg.eigh(doubt - shared @ self.precision @ shared.T)
        east = (vectors * np.sqrt(values.clip(0))).T[-_MOST_MODES:]
        return _places_and_velocities(np.concatenate([east, east * 1j]))

    def _instants(self, times: Reals) -> Reals:
        return np.concatenate([times - _INSTANT / 2, times + _INSTANT / 2]) - self.start


def _places_and_velocities(instants: Places) -> tuple[Places, Places]:
    before, after = np.split(instants, 2, axis=-1)
    return (before + after) / 2, (after - before) / _INSTANT


def _covariance(times: Reals, others: Reals, acceleration: float | Reals) -> Reals:
    """Of a steady course with manoeuvres on top: a line plus a Matérn 5/2 process."""
    apart = abs(times[:, None] - others) / _MANOEUVRE_SECONDS
    manoeuvres = (1 + apart + apart**2 / 3) * np.exp(-apart)
    line = _ANY_PLACE**2 + _ANY_SPEED**2 * np.outer(times, others)
    return np.asarray(line + (acceleration * _MANOEUVRE_SECONDS**2) ** 2 * manoeuvres)
