"""The place from which a sign would have looked as it did, by least squares.

Its growth along the path gives its distance whatever the lens, and its bearing gives the rest.
All that is unknown is fitted together: the sign's place and height, the lens, the camera's aim and
the path's own errors. Each is counted in standard deviations from its usual value.
"""

import math
from typing import NamedTuple

import numpy as np

from signsight_drives.positions.path import Places, Reals, VehiclePath

# Usual values, and standard deviations. Those of a size or an angle of view are shares of it.
_SIGN_HEIGHT, _SIGN_HEIGHT_SPREAD = 0.72, 0.35  # metres
_FOV, _FOV_SPREAD, _STATED_FOV_SPREAD = 95.0, 0.3, 0.04  # degrees
_WIDEST_FOV = 200.0
_BARREL_A_DEGREE, _BARREL_SPREAD = 0.003, 0.22
_YAW_SPREAD = math.radians(5)
_MARGIN_SPREAD = 0.0006  # of the frame's width, by which every box may be too tall
_PLACE_SPREAD = 100.0  # metres: as good as unknown
_SIZE_NOISE, _PIXEL_NOISE = 0.05, 0.0005  # of a box's height, and of the frame's width
_STEERING_NOISE = 0.012  # of the frame's width: what the fixes are too few to show
_OUTLIER = 2.5  # standard deviations

_OWN_UNKNOWNS = 7  # besides the path's
_MOST_STEPS, _SETTLED, _NUDGE = 12, 0.05, 1e-5
_NEAREST = 0.3  # metres


class Fit(NamedTuple):
    place: complex
    covariance: Reals
    """Of east and north."""
    height: float
    """Of the sign's face, in metres."""
    range_error: float
    """The standard deviation, in metres, of its place as seen from the vehicle."""
    misfit: float
    """About 1 or less for a sign that stands still beside this path."""


class SignModel:
    def __init__(self, views: Reals, path: VehiclePath, fov: float | None) -> None:
        """`views` has a row for each `View`, on the route's clock, from furthest to nearest."""
        times, self._x, self._y, self._height = views.T
        self._fov, self._fov_spread = (fov, _STATED_FOV_SPREAD) if fov else (_FOV, _FOV_SPREAD)
        self._places, velocities = path.at(times)
        self._place_modes, velocity_modes = path.modes(times)
        # A camera that sees signs recede looks against the way that the vehicle goes.
        way = math.copysign(1, times[-1] - times[0])
        self._aims, self._aim_modes = way * velocities, way * velocity_modes
        self._size_noise = np.hypot(_SIZE_NOISE, _PIXEL_NOISE / self._height)
        self._x_noise = np.hypot(_STEERING_NOISE, _SIZE_NOISE * self._height)

    def fit(self) -> Fit | None:
        """Gauss-Newton. None if the sign did not grow as the vehicle came nearer."""
        if (unknowns := self._first_guess()) is None:
            return None
        identity = np.eye(len(unknowns))
        nudges = np.vstack([np.zeros_like(unknowns), _NUDGE * identity])
        for _ in range(_MOST_STEPS):
            misses, places = self._predict(unknowns + nudges)
            miss, slopes = misses[0], (misses[1:] - misses[0]) / _NUDGE
            weights = _OUTLIER / np.maximum(abs(miss), _OUTLIER)  # Huber's
            covariance = np.linalg.inv(slopes * weights @ slopes.T + identity)
            gradient = slopes @ (weights * miss) + unknowns
            step = covariance @ gradient
            if step @ gradient < _SETTLED:
                break
            unknowns = unknowns - step / max(1, abs(step).max() / 1.5)
        else:
            return None
        moves = (places[1:] - places[0]) / _NUDGE
        east_north = np.stack([moves.real, moves.imag])
        return Fit(
            complex(places[0]),
            east_north @ covariance @ east_north.T,
            height=_SIGN_HEIGHT * math.exp(_SIGN_HEIGHT_SPREAD * unknowns[2]),
            range_error=_PLACE_SPREAD * math.sqrt(covariance[0, 0] + covariance[1, 1]),
            misfit=float((weights * miss) @ miss + unknowns @ unknowns) / len(miss),
        )

    def _first_guess(self) -> Reals | None:
        """On a straight road, the inverse of its height falls in a line to 0 at the sign."""
        behind = abs(self._places - self._places[-1])
        slope, intercept = np.polyfit(behind, 1 / self._height, 1, w=self._height)
        if slope <= 0 or intercept <= 0:
            return None
        ahead = intercept / slope
        unknowns = np.zeros(_OWN_UNKNOWNS + len(self._place_modes))
        unknowns[:2] = np.array([1, -self._x[-1] * math.radians(self._fov)]) * ahead / _PLACE_SPREAD
        return unknowns

    def _predict(self, unknowns: Reals) -> tuple[Reals, Places]:
        """For each row of unknowns: by how much it misses each view, and the sign's place."""
        ahead, left, size, angle, barrel, yaw, margin = unknowns.T[:_OWN_UNKNOWNS, :, None]
        path_errors = unknowns[:, _OWN_UNKNOWNS:]
        vehicle = self._places + path_errors @ self._place_modes
        aims = self._aims + path_errors @ self._aim_modes
        aims *= np.exp(1j * _YAW_SPREAD * yaw) / abs(aims)
        sign = vehicle[:, -1:] + aims[:, -1:] * (ahead + 1j * left) * _PLACE_SPREAD
        seen = (sign - vehicle) / aims  # ahead of the camera, and to its left
        sign_height = _SIGN_HEIGHT * np.exp(_SIGN_HEIGHT_SPREAD * size)
        rise = sign_height * self._y / self._height
        distance = np.hypot(abs(seen), rise)
        # The unified camera model: `barrel` is 0 for a pinhole, and about 0.65 for a fisheye.
        fov = np.minimum(self._fov * np.exp(self._fov_spread * angle), _WIDEST_FOV)
        barrel = _BARREL_A_DEGREE * fov + _BARREL_SPREAD * barrel
        edge = np.radians(fov / 2)
        focal = ((1 - barrel) * np.cos(edge) + barrel) / (2 * np.sin(edge))
        depth = np.maximum((1 - barrel) * seen.real + barrel * distance, _NEAREST)
        height = focal * sign_height / depth * (1 - barrel * rise**2 / (distance * depth))
        size_miss = np.log(np.maximum((height + _MARGIN_SPREAD * margin) / self._height, 0.01))
        x_miss = -focal * seen.imag / depth - self._x
        return np.hstack([size_miss / self._size_noise, x_miss / self._x_noise]), sign[:, 0]
