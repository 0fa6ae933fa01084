"""Drawn drives past signs whose places are known. Run it for the figures in docs/drives.md.

It shares nothing with the estimator: the outline of each sign goes through a camera that is turned
about all three axes, and through one of four lenses, of which the estimator can be only the first.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from signsight import Clip, Detection, Frame, FrameResult
from signsight_drives.gps.route import Fix, Position, Route
from tests.client.road import DEFAULT, passed

WIDTH, HEIGHT, START, TICK = 1920, 1080, 1.7e9, 0.02
# The distance from the picture's middle for an angle from the axis, and the lens's usual angles.
LENSES = {
    "pinhole": (np.tan, (55, 100)),
    "barrel": (lambda angle: np.tan(angle) * (1 - 0.11 * np.tan(angle) ** 2), (80, 105)),
    "equidistant": (lambda angle: angle, (100, 150)),
    "equisolid": (lambda angle: np.sin(angle / 2), (110, 160)),
}


@dataclass(frozen=True)
class Conditions:
    drift: float = 2.6
    """Metres (root mean square, in the plane) of GPS error that lasts about half a minute."""
    jitter: float = 1.5
    """The same, of the error that is new in each fix. With `drift` it makes 3 m."""
    clock: float = 0.15
    """The most seconds by which the camera's clock is off."""
    is_rear: bool = False
    is_live: bool = False
    """No fix is known before its time."""


USUAL = Conditions()


def on_earth(east, north):
    """WGS 84 near 52 N, 5 E."""
    return Position(52 + north / 111_267, 5 + east / 68_678)


def road(rng, seconds):
    """Each tick's time, place and course, through bends, corners, changes of speed and stops."""
    times = np.arange(-15, seconds + 15, TICK)
    cruise = rng.choice([9, 14, 14, 22, 30])
    knots = np.cumsum(rng.uniform(4, 9, len(times) // 150)) - 20
    speeds = cruise * rng.uniform(0.65, 1.15, len(knots))
    if cruise < 15:
        stop = rng.integers(4, 9)
        speeds[stop : stop + 2] = 0
    speed = np.interp(times, knots, speeds)
    sideways = rng.uniform(-2.5, 2.5, len(knots)) * (rng.random(len(knots)) < 0.6)  # m/s²
    curvature = (np.interp(times, knots + 2, sideways) / (speed**2 + 1)).clip(-1 / 20, 1 / 20)
    course = rng.uniform(0, math.tau) + np.cumsum(curvature * speed) * TICK
    steps = np.stack([np.sin(course), np.cos(course)], 1) * speed[:, None] * TICK
    return times, np.cumsum(steps, 0), course


def fixes(rng, times, places, conditions):
    drift, kept = rng.normal(0, conditions.drift / 2**0.5, 2), math.exp(-1 / 30)
    late = rng.uniform(-conditions.clock, conditions.clock)
    for tick in range(rng.integers(50), len(times), round(1 / TICK)):
        drift = kept * drift + rng.normal(0, conditions.drift * ((1 - kept**2) / 2) ** 0.5, 2)
        error = drift + rng.normal(0, conditions.jitter / 2**0.5, 2)
        yield Fix(START + times[tick] + late, on_earth(*places[tick] + error))


def turned(a, b, angle):
    return a * np.cos(angle) - b * np.sin(angle), a * np.sin(angle) + b * np.cos(angle)


def drawn_survey(seed, conditions=USUAL, seconds=45):
    """The results, the fixes, the lens's angle, and each sign's place and side by its crop."""
    rng = np.random.default_rng(seed)
    times, places, course = road(rng, seconds)
    lens, angles = list(LENSES.values())[seed % len(LENSES)]
    fov, rate = rng.uniform(*angles), rng.choice([5, 10, 15, 30])
    focal, centre = WIDTH / 2 / lens(math.radians(fov / 2)), rng.normal((WIDTH / 2, HEIGHT / 2), 12)
    yaw, pitch, roll = np.radians(rng.uniform(-1, 1, 3) * (7, 6, 3))
    across, forward, up = rng.uniform((-0.6, 0, 1.2), (0.6, 1, 2.6))  # the camera, from the antenna
    looseness, margin, smallest = rng.uniform((0.01, -0.5, 12), (0.04, 0.8, 20))

    clock = np.arange(0, seconds, 1 / rate)
    east, north, aim = (np.interp(clock, times, row)[:, None] for row in (*places.T, course))
    sway = 0.008 * np.sin(clock * 2.1 + seed)[:, None]
    bump = 0.006 * np.sin(clock * 9 + seed)[:, None]
    metres = np.append(0, np.cumsum(np.hypot(*np.diff(places, axis=0).T)))
    first, last = np.interp((3, seconds - 3), times, metres)
    found, truth, rim = [[] for _ in clock], {}, np.linspace(0, math.tau, 16, endpoint=False)
    for number, along in enumerate(np.arange(first, last, 55)):
        tick = np.searchsorted(metres, along + rng.uniform(-15, 15))
        offset = rng.uniform(2.5, 7) if rng.random() < 0.7 else -rng.uniform(3, 9)
        place = places[tick] + offset * np.array([math.cos(course[tick]), -math.sin(course[tick])])
        name, label = str(number).encode(), DEFAULT[rng.integers(5)]
        truth[name] = on_earth(*place), "right" if offset > 0 else "left"
        radius, facing = rng.choice([0.42, 0.6, 0.6, 0.75, 0.9, 1.2]) / 2, rng.normal(0, 0.2)
        rim_east, rim_north = turned(radius * np.cos(rim), 0, facing - course[tick])
        x, z = turned(place[0] + rim_east - east, place[1] + rim_north - north, aim)
        x, z = turned(x - across, z - forward, yaw + sway + math.pi * conditions.is_rear)
        y, z = turned(rng.uniform(1.8, 3.5) + radius * np.sin(rim) - up, z, pitch + bump)
        x, y = turned(x, y, roll)
        angle = np.arctan2(np.hypot(x, y), z)
        scale = focal * lens(angle) / np.hypot(x, y)
        u, v = centre[0] + x * scale, centre[1] - y * scale
        boxes = np.stack([u.min(1), v.min(1), u.max(1), v.max(1)], 1)
        size = boxes[:, 3] - boxes[:, 1]
        boxes += rng.normal(0, 1, boxes.shape) * (0.3 + looseness * abs(size[:, None]))
        boxes = (boxes + margin * np.array([-1, -1, 1, 1])).clip(0, (WIDTH, HEIGHT) * 2)
        is_seen = (angle.max(1) < math.radians(fov / 2 + 6)) & (size > smallest)
        is_seen &= (boxes[:, 2:] - boxes[:, :2]).min(1) > 0.4 * size
        is_seen &= (np.cos(aim[:, 0] - course[tick]) > 0.4) & (rng.random(len(clock)) > 0.1)
        for frame in np.flatnonzero(is_seen):
            found[frame].append(Detection(label, 0.95, tuple(boxes[frame].tolist()), name))
    results = [
        FrameResult(Frame(b"", float(time), "van", number), WIDTH, HEIGHT, tuple(found[number]))
        for number, time in enumerate(clock)
    ]
    return results, list(fixes(rng, times, places, conditions)), fov, truth


def as_they_come(results, log, route):
    for result in results:
        while log[0].time <= START + result.frame.time:
            route.add(log.pop(0))
        yield result


def measure(seeds, conditions=USUAL, *, knows_fov):
    """The figures over all the signs that were passed."""
    errors, stated, sides, before, count = [], [], [], [], 0
    for seed in seeds:
        results, log, fov, truth = drawn_survey(seed, conditions)
        route = Route(hold=2) if conditions.is_live else Route(log)
        clip = Clip("van", start=START, route=route, fov=fov if knows_fov else None)
        clip.backwards = conditions.is_rear
        if conditions.is_live:
            results = as_they_come(results, log, route)
        for event in passed(results, clips=[clip]):
            count += 1
            place, side = truth[event.crop]
            if event.sign_position:
                errors.append(event.sign_position.distance(place))
                before.append(event.position.distance(place))
                stated.append(event.sign_error_m)
                sides.append(None if event.side is None else event.side == side)
    return {
        "signs": count,
        "placed": len(errors) / count,
        "median": np.median(errors),
        "worst": max(errors),
        "within": np.mean(np.less_equal(errors, stated)),
        "stated": np.median(stated),
        "right side": sides.count(True) / len(sides),
        "wrong side": sides.count(False) / len(sides),
        "vehicle's median": np.median(before),
    }


CASES = {
    "usual": USUAL,
    "rear camera": replace(USUAL, is_rear=True),
    "live": replace(USUAL, is_live=True),
    "3 m of jitter on each axis": replace(USUAL, drift=0, jitter=3 * 2**0.5),
    "3 m of drift on each axis": replace(USUAL, drift=3 * 2**0.5, jitter=0),
    "clock off by up to 0.5 s": replace(USUAL, clock=0.5),
    "perfect GPS and clock": Conditions(drift=0, jitter=0, clock=0),
}

if __name__ == "__main__":
    for case, conditions in CASES.items():
        for knows_fov in (True, False):
            figures = measure(range(1000, 1100), conditions, knows_fov=knows_fov)
            print(f"{case}, fov {knows_fov}:", *(f"{k} {v:.4g};" for k, v in figures.items()))
