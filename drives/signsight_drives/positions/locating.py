"""A passed sign's position, its error and its side, or nothing where the geometry is too weak."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from signsight_drives.events import Side
from signsight_drives.gps.route import Position, Route
from signsight_drives.positions.fit import Fit, SignModel
from signsight_drives.positions.path import SECONDS_AFTER, Reals, VehiclePath
from signsight_drives.tracking.trail import View

_LONGEST_APPROACH = 90.0  # seconds, with a wait at a red light
_FEWEST_VIEWS = 3
_LEAST_GROWTH = 1.25
_LEAST_SPEED = 2.0  # metres a second; any slower, and fixes do not show which way it points
_FAIR_MISFIT, _MOST_MISFIT = 1.2, 3.0
_MOST_RANGE_ERROR = 6.0  # metres
_TALLEST_SIGN = 3.0  # metres; a sticker on a lorry that is caught up with looks vast and far
# Standard deviations of what the views cannot show.
_CLOCK_ERROR = 0.25  # seconds between the frames' clock and the receiver's
_ANTENNA_OFFSET = 0.7  # metres from the camera
_OVERHEAD = 1.0  # metres from the path, within which a sign is on neither side
_UNSEEN_TURN = 0.25  # metres aside for each metre that the vehicle has yet to go


class Location(NamedTuple):
    position: Position
    error_m: float
    side: Side | None


def locate(
    trail: Sequence[View], route: Route, *, fov: float | None, backwards: bool
) -> Location | None:
    """`trail` is on the route's clock. `backwards` is a rear camera's."""
    views = np.array(
        [v for v in trail if trail[-1].time - v.time <= _LONGEST_APPROACH and route.at(v.time)]
    )
    if len(views) < _FEWEST_VIEWS:
        return None
    if (path := VehiclePath.around(route, views[0, 0], views[-1, 0])) is None:
        return None
    views = views[abs(path.at(views[:, 0])[1]) >= _LEAST_SPEED]
    if len(views) < _FEWEST_VIEWS:
        return None
    recedes = bool(views[0, 3] > views[-1, 3])
    if recedes:
        views = views[::-1]
    fit = _fit(views, path, fov)
    if fit is None or fit.misfit > _FAIR_MISFIT:
        # From afar, a track may have followed another sign at first.
        nearer = _fit(views[len(views) // 3 :], path, fov)
        fit = nearer if nearer and nearer.misfit <= _FAIR_MISFIT else fit
    if fit is None:
        return None
    near = views[-1, 0] + np.linspace(-SECONDS_AFTER, SECONDS_AFTER, 41)
    places, velocities = path.at(near)
    # Where it is level with the sign, or as near to that as the vehicle is seen to move.
    level = np.where(abs(velocities) >= _LEAST_SPEED, abs(places - fit.place), np.inf).argmin()
    velocity = complex(velocities[level])
    offset = complex(fit.place - places[level]) * abs(velocity) / velocity
    is_reversing = recedes != backwards
    return Location(
        path.origin.moved(fit.place.real, fit.place.imag),
        _error(fit, velocity),
        _side(-offset if is_reversing else offset),
    )


def _fit(views: Reals, path: VehiclePath, fov: float | None) -> Fit | None:
    """None unless it is a sure and plausible one."""
    if len(views) < _FEWEST_VIEWS or views[-1, 3] < _LEAST_GROWTH * views[0, 3]:
        return None
    fit = SignModel(views, path, fov).fit()
    if fit is None or fit.misfit > _MOST_MISFIT or fit.range_error > _MOST_RANGE_ERROR:
        return None
    return fit if fit.height <= _TALLEST_SIGN else None


def _side(offset: complex) -> Side | None:
    """`offset` is ahead of the vehicle, and to its left."""
    if abs(offset.imag) < _OVERHEAD + _UNSEEN_TURN * abs(offset.real):
        return None
    return "left" if offset.imag > 0 else "right"


def _error(fit: Fit, velocity: complex) -> float:
    """The radius that holds nine signs in ten."""
    slip = _CLOCK_ERROR * np.array([velocity.real, velocity.imag])
    covariance: Reals = fit.covariance * max(1, fit.misfit) + np.outer(slip, slip)
    least, most = np.linalg.eigvalsh(covariance) + _ANTENNA_OFFSET**2
    # From 1.645 deviations for an error along a line, to 2.146 for one alike in all directions.
    return math.sqrt(most) * (1.645 + 0.501 * math.pow(least / most, 1.2))
