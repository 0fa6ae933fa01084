"""From pixels to a camera's health, and from that to the limit."""

import io
from dataclasses import replace
from functools import cache
from itertools import groupby

import av
import cv2
import numpy as np
import pytest

from signsight import SignWatcher, Visibility
from signsight_core.detection import Size
from signsight_drives.health import HealthCheck
from signsight_models.canvas import place
from signsight_models.cpu.backend import draw_canvases
from signsight_models.visibility import as_visibility, measure_on_cpu
from tests.client.road import MODEL, Sign, drive
from tests.helpers import STOP, drawn, encoded

SCENE = drawn(STOP, 640, 360).pixels
GRAIN = np.random.default_rng(0).normal(0, 1, (480, 640, 1)).astype(np.float32)


def seen(picture):
    placement = place(Size(*picture.shape[1::-1]), 640)
    (measures,) = measure_on_cpu(draw_canvases([picture], [placement]), [placement.scaled])
    return as_visibility(measures, placement.scaled.width)


def filmed(picture, count):
    """Frames of one scene, each with its own sensor noise."""
    height, width, _ = picture.shape
    grains = (2 * GRAIN[n : n + height, :width] for n in range(count))
    return [seen((picture + grain).clip(0, 255).astype(np.uint8)) for grain in grains]


@cache
def waiting():
    return filmed(SCENE, 120)


def states(frames, rate=10, speed=None):
    """Each state, and the second at which it began."""
    check, healths = HealthCheck(), []
    for frame in frames:
        check.add(frame, 1 / rate, speed)
        healths.append(check.health)
    runs = groupby(range(len(healths)), healths.__getitem__)
    return [(health, round(next(numbers) / rate)) for health, numbers in runs]


def headlit():
    y, x = np.ogrid[:360, :640]
    return (
        SCENE * (0.05 + 0.7 * np.exp(-(((x - 320) / 160) ** 2) - ((y - 270) / 70) ** 2))[..., None]
    )


def captioned(picture):
    return cv2.putText(picture.copy(), "2025/06/01 12:00:00", (10, 345), 0, 1, (255,) * 3, 2)


BLURRED = cv2.GaussianBlur(SCENE, (0, 0), 4)


@pytest.mark.parametrize(
    ("picture", "health"),
    [
        (SCENE, "ok"),
        (headlit(), "ok"),
        (SCENE * 0.35 + 130, "ok"),
        (cv2.resize(SCENE, (320, 180)), "ok"),
        (SCENE[:, 400:560], "ok"),
        (captioned(SCENE // 16), "dark"),
        (np.zeros((360, 160, 3)), "dark"),
        (captioned(BLURRED), "blurred"),
        (np.full((360, 640, 3), 200), "blurred"),
    ],
    ids=["day", "night", "haze", "small", "narrow", "covered", "narrow black", "misted", "white"],
)
def test_a_standing_vehicles_camera(picture, health):
    assert states(filmed(picture, 12), rate=2)[-1][0] == health


def test_the_canvass_padding_is_no_edge():
    assert seen(np.full((360, 160, 3), 250, np.uint8))[:2] == (1, 0)


@pytest.mark.parametrize("rate", [1, 5, 30])
@pytest.mark.parametrize(("fault", "delay"), [("dark", 2), ("blurred", 2), ("frozen", 3)])
def test_a_fault_shows_within_seconds_and_clears(fault, delay, rate):
    bad = seen({"dark": SCENE // 16, "blurred": BLURRED, "frozen": SCENE[::-1]}[fault])
    good = waiting()[: 4 * rate]
    _, (health, began), (after, ended) = states(good + [bad] * 6 * rate + good, rate)
    assert (health, after) == (fault, "ok")
    assert began == pytest.approx(4 + delay, abs=1) and 10 <= ended <= 11


def test_wipers_and_doubled_frames_are_no_fault():
    good = waiting()
    assert states((good[:8] + [seen(BLURRED)] * 3) * 20) == [("ok", 0)]
    assert states([frame for frame in good for _ in range(6)], 30) == [("ok", 0)]


def test_gps_tells_a_wait_from_a_freeze():
    assert states([seen(SCENE)] * 100, speed=0) == [("ok", 0)]
    assert states(waiting(), speed=14) == [("ok", 0), ("frozen", 3)]


def test_a_frozen_picture_that_is_encoded_afresh():
    file, small = io.BytesIO(), np.ascontiguousarray(SCENE[100:280, 320:])
    with av.open(file, "w", "h264") as container:
        stream = container.add_stream("libx264", 10, {"preset": "veryfast", "g": "30"})
        stream.height, stream.width = small.shape[:2]
        for frame in [av.VideoFrame.from_ndarray(small) for _ in range(60)] + [None]:
            container.mux(stream.encode(frame))
    with av.open(io.BytesIO(file.getvalue())) as container:
        frames = [seen(frame.to_ndarray(format="rgb24")) for frame in container.decode()]
    assert len(set(frames)) > 1 and states(frames)[-1][0] == "frozen"


@pytest.mark.parametrize("black_from", [5, 2.5], ids=["after the sign", "with it in view"])
def test_a_blind_camera_knows_no_limit_until_the_next_sign(black_from):
    def lit(result):
        time = result.frame.time
        if black_from < time < black_from + 2.3:
            return replace(result, detections=(), visibility=Visibility(0, 0, (0,)))
        return replace(result, visibility=Visibility(1, 0.3, (100 * time,)))

    results = drive([Sign("speed_limit_80", 50), Sign("speed_limit_30", 200)], 10)
    updates = map(SignWatcher(MODEL).update, map(lit, results))
    changes = [change for change, _ in groupby((each.health, each.limit) for each in updates)]
    assert changes[-3:] == [("dark", None), ("ok", None), ("ok", 30)]
    assert black_from < 5 or ("ok", 80) in changes


def test_results_carry_visibility_only_if_asked(client):
    jpeg = encoded(SCENE)
    (plain,), (asked,) = client.stream([jpeg]), client.stream([jpeg], visibility=True)
    assert plain.visibility is None
    assert asked.visibility[:2] == pytest.approx(seen(SCENE)[:2], abs=0.05)


@pytest.mark.parametrize("name", ["usa_night", "usa_rain"])
def test_night_and_rain_are_ok(real_data, name):
    with av.open(str(next(real_data("clips").rglob(f"{name}.mp4")))) as container:
        frames = zip(range(220), container.decode(video=0), strict=False)
        measured = [seen(f.to_ndarray(format="rgb24")) for n, f in frames if n % 3 == 0]
    assert states(measured, speed=20) == [("ok", 0)]
