"""Results for a simulated drive, worked out from geometry, with no pictures and no model."""

import math
import random
from dataclasses import dataclass
from itertools import groupby

from signsight import Detection, Frame, FrameResult, SignWatcher
from signsight_core.frames import ModelInfo

WIDTH, HEIGHT = 1280, 720
DEFAULT = ("stop", "yield", "no_entry", "keep_right", "speed_limit_30", "speed_limit_80")
ZONE = ("speed_limit_zone_30", "end_of_speed_limit_zone")
DEFAULT += ("speed_limit_90", "end_of_speed_limit", "end_of_all_limits", *ZONE)
OTHERS = ("no_trucks", "town_entry", "supplementary_plate")
MODEL = ModelInfo("simulated", DEFAULT + OTHERS, DEFAULT, 0.6, "none", "none", "none")


@dataclass
class Sign:
    """In metres. `read(size, time)` may give another (label, score), or None for no box."""

    label: str
    z: float
    x: float = 3.5
    y: float = 2.3
    read: object = None
    width: float = 0.75
    height: float = 0.75
    moves: object = None
    """For one on a vehicle: `moves(time)` gives how far it has gone (to the right, ahead)."""


def drive(signs, rate, *, speed=14, seconds=None, travelled=None, noise=0, seed=0, source="van"):
    """`noise` 1 is a rough ride: loose and missing boxes, steering, bumps, a crooked camera."""
    chance = random.Random(seed)
    focal = WIDTH * chance.uniform(0.75 - 0.25 * noise, 0.75 + 0.15 * noise)
    aim_x, aim_y, phase = (noise * chance.uniform(-90, 90) for _ in range(3))
    seconds = seconds or max(sign.z for sign in signs) / speed + 3
    for number in range(round(seconds * rate)):
        time, found = number / rate, []
        turn = noise * 0.1 * math.sin(time * 0.8 + phase)
        bump = noise * 0.006 * math.sin(time * 9 + phase)
        for sign in signs:
            across, along = sign.moves(time) if sign.moves else (0, 0)
            ahead = sign.z + along - (travelled(time) if travelled else speed * time)
            if ahead < 1 or (size := focal * sign.width / ahead) < 16:
                continue
            x = WIDTH / 2 + aim_x + focal * ((sign.x + across) / ahead + turn)
            y = HEIGHT / 2 + aim_y - focal * ((sign.y - 1.3) / ahead + bump)
            read = sign.read(size, time) if sign.read else (sign.label, 0.95)
            tall = size * sign.height / sign.width
            corners = x - size / 2, y - tall / 2, x + size / 2, y + tall / 2
            box = tuple(
                min(max(0, edge + noise * chance.gauss(0, 0.04 * size)), limit)
                for edge, limit in zip(corners, (WIDTH, HEIGHT) * 2, strict=True)
            )
            is_in_view = box[2] - box[0] > 0.6 * size and box[3] - box[1] > 0.6 * tall
            if read and is_in_view and chance.random() >= 0.1 * noise:
                found.append(Detection(*read, box, f"{sign.z} {sign.x} {sign.y} {size}".encode()))
        chance.shuffle(found)
        yield FrameResult(Frame(b"", time, source, number), WIDTH, HEIGHT, tuple(found))


def random_signs(seed, count=12):
    """Some stacked, some in pairs across the road, and often the same sign twice running."""
    chance, signs, z = random.Random(seed), [], 40
    for _ in range(count):
        z += chance.uniform(20, 70)
        label, other = chance.sample(DEFAULT[:5], 2)
        x = chance.choice([-1, 1, 1]) * chance.uniform(2.5, 6)
        signs.append(Sign(label, z, x))
        if (kind := chance.random()) < 0.3:
            signs.append(Sign(other, z, x, 3.1))
        elif kind < 0.5:
            signs.append(Sign(label, z, x - math.copysign(9, x)))
    return signs


def passed(results, **options):
    events = SignWatcher(MODEL, **options).events(results)
    return [event for event in events if event.state == "passed"]


def changes(results, **options):
    """The limit in force and its origin, each time that they change."""
    watcher, seen = SignWatcher(MODEL, **options), [(None, None)]
    for update in map(watcher.update, results):
        if (update.limit, update.limit_origin) != seen[-1]:
            seen.append((update.limit, update.limit_origin))
    return seen[1:]


def limits(results, **options):
    return [limit for limit, _ in groupby(limit for limit, _ in changes(results, **options))]


def waiting(time):
    """Metres travelled: 50, a minute's wait, and on again."""
    return 10 * (min(time, 5) + max(0, time - 65))
