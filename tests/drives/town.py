"""A drawn town: a ring road with signs for both directions, and drives round it.

Boxes come from geometry and fixes carry 3 m of error. The real tracker and estimator do the rest.
"""

import json
import math
import sqlite3
import subprocess
from contextlib import closing
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from signsight import Clip, Detection, Frame, FrameResult, SignWatcher
from signsight_client.drawn.signs import sign_face
from signsight_client.outputs.inventory import InventoryWriter
from signsight_client.outputs.output import Totals
from signsight_core.frames import ModelInfo
from signsight_drives.gps.route import Route
from tests.drives.survey import START, TICK, USUAL, fixes, on_earth, turned
from tests.helpers import encoded

DAY, RATE, WIDTH, HEIGHT, FOV = 86_400, 5, 1280, 720, 80
LABELS = ("stop", "yield", "no_entry", "keep_right", "priority_road")
LABELS += tuple(f"speed_limit_{limit}" for limit in (30, 50, 70, 80))
MODEL = ModelInfo("simulated", LABELS, LABELS, 0.6, "none", "none", "none")
STRAIGHT, RADIUS = 130, 25
LAP = 4 * (STRAIGHT + RADIUS * math.pi / 2)


class Sign(NamedTuple):
    """So many metres round the ring and to the right of its middle, going clockwise."""

    label: str
    along: float
    right: float = 5.5
    clockwise: bool = True
    height: float = 2.3

    @property
    def place(self):
        return on_earth(*ring(self.along, self.right)[0])


REPLACED, REMOVED = Sign("speed_limit_70", 290), Sign("no_entry", 440)
TOWN = (
    Sign("speed_limit_30", 70),
    Sign("speed_limit_30", 70, -5.5),  # its twin across the road
    Sign("speed_limit_30", 72, -5.5, clockwise=False),  # on the twin's back
    Sign("yield", 120, height=3.1),
    Sign("keep_right", 120),  # on the same pole
    Sign("priority_road", 215),
    Sign("priority_road", 245),  # the same again, soon after
    REPLACED,
    REMOVED,
    Sign("stop", 400, -5.5, clockwise=False),
    Sign("speed_limit_80", 580),
    Sign("yield", 560, -5.5, clockwise=False),
)
REBUILT = (*(s for s in TOWN if s not in (REPLACED, REMOVED)), Sign("speed_limit_50", 290))


@cache
def _ring():
    along = np.arange(0, LAP, 0.25)
    quarter, rest = np.divmod(along, LAP / 4)
    course = quarter * math.pi / 2 + (rest - STRAIGHT).clip(0) / RADIUS
    return along, np.cumsum(np.sin(course)) / 4, np.cumsum(np.cos(course)) / 4, course


def ring(along, right):
    """The place, in metres east and north, and the clockwise course there."""
    steps, *rows = _ring()
    east, north, course = (np.interp(along % LAP, steps, row) for row in rows)
    return np.stack([east + right * np.cos(course), north - right * np.sin(course)], -1), course


@cache
def crop(label):
    """Of one size, whatever the box."""
    face = ImageOps.pad(sign_face(label), (60, 60))
    scene = Image.new("RGB", (78, 78), (130, 170, 215))
    scene.paste(face, (9, 9), face)
    return encoded(scene, quality=75)


def film(signs, day, *, clockwise=True, metres=LAP - 40, rear=False, rate=RATE):
    """A clip and its results, from the ring's start."""
    rng, way = np.random.default_rng(day), 1 if clockwise else -1
    speed = rng.uniform(11, 15)
    times = np.arange(-3, metres / speed + 3, TICK)
    places, _ = ring(way * speed * times, way * 1.75)
    log = [fix._replace(time=fix.time + day * DAY) for fix in fixes(rng, times, places, USUAL)]
    name, clock = f"day {day}{' rear' * rear}", np.arange(0, metres / speed, 1 / rate)
    clip = Clip(name, "van", START + day * DAY, Route(log), rear, ends_drive=True, fov=FOV)
    places, course = ring(way * speed * clock, way * 1.75)
    aim, focal = course + math.pi * (clockwise == rear), WIDTH / 2 / math.tan(math.radians(FOV / 2))
    found = [[] for _ in clock]
    for sign in signs:
        place, sign_course = ring(sign.along, sign.right)
        x, z = turned(*(place - places).T, aim)
        faces_us = np.cos(aim - sign_course) * (1 if sign.clockwise else -1) > 0.6
        for n in np.flatnonzero(faces_us & (z > 2) & (z < 40) & (abs(x) < 0.75 * z)):
            u, v = WIDTH / 2 + focal * x[n] / z[n], HEIGHT / 2 - focal * (sign.height - 1.4) / z[n]
            half = focal * 0.375 / z[n]
            box = np.array([u - half, v - half, u + half, v + half]) + rng.normal(0, 0.04 * half, 4)
            found[n].append(Detection(sign.label, 0.95, tuple(box.tolist()), crop(sign.label)))
    frames = (Frame(b"", float(time), name, n) for n, time in enumerate(clock))
    return clip, [FrameResult(f, WIDTH, HEIGHT, tuple(found[f.number])) for f in frames]


def add(path, clip, results, *, change=lambda update: update, **options):
    """As a job does. `change` may alter each update."""
    watcher = SignWatcher(MODEL, clips=[clip], **options)
    writer = InventoryWriter(path, "km/h", MODEL, options)
    for update in map(watcher.update, results):
        for event in update.events:
            if event.state == "passed":
                writer.sign(event)
        writer.frame(change(update))
    for event in watcher.finish():
        if event.state == "passed":
            writer.sign(event)
    writer.close(Totals())


def ten_drives(first_day=0):
    """Three go the other way. The town is rebuilt before the last three."""
    return [
        film(TOWN if day < 7 else REBUILT, first_day + day, clockwise=day not in (1, 3, 5))
        for day in range(10)
    ]


def rows(path, query, *values):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query, values)]


def signs_in(path, where="1"):
    return rows(path, f"SELECT * FROM signs WHERE {where} ORDER BY fid")


def validate(path):
    """GDAL's own validator, which is installed for the system's Python."""
    script = ["/usr/bin/python3", "-m", "osgeo_utils.samples.validate_gpkg"]
    done = subprocess.run([*script, "--extra", "--warning-as-error", path], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def read_by_gdal(path, layer):
    command = ["ogr2ogr", "-f", "GeoJSON", "-select", "label", "/vsistdout/", path, layer]
    done = subprocess.run(command, capture_output=True, check=True)
    assert done.stderr == b""
    return json.loads(done.stdout)["features"]
