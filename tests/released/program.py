"""A user's program, written from release 0.1.0's docs/python.md and docs/drives.md.

photo.jpg shows a stop sign, and drive.mp4 is five frames of the approach to it.
"""

import asyncio
from pathlib import Path

import numpy as np
from PIL import Image

from signsight import (
    Client,
    Clip,
    Detection,
    Detector,
    Frame,
    FrameError,
    FrameResult,
    Route,
    ServerError,
    SignEvent,
    SignSightError,
    SignWatcher,
    Tls,
    gpsd_route,
    read_live,
    read_log,
    read_video,
)


def labels(found):
    return [each.label for each in found]


def use_a_detector(pixels):
    detector = Detector(device="cpu", runtime="openvino", precision="int8", detail="normal")
    assert "cpu" in str(detector.engine)
    for picture in ("photo.jpg", Path("photo.jpg").read_bytes(), pixels):
        (sign,) = detector.detect(picture, min_score=0.5, signs=["stop"], crops=True)
        x1, y1, x2, y2 = sign.box
        assert isinstance(sign, Detection) and sign.label == "stop" and sign.score > 0.5
        assert x1 < x2 and y1 < y2 and sign.crop.startswith(b"\xff\xd8")
    found, failure = detector.detect_batch(["photo.jpg", b"no picture"], signs="all")
    assert "stop" in labels(found) and isinstance(failure, FrameError)


def use_a_client(client, pixels):
    assert labels(client.detect("photo.jpg")) == ["stop"]
    model = client.describe()
    assert model.name and "stop" in model.labels and model.device == "cpu"

    results = list(client.stream(read_video("drive.mp4", packets=True)))
    assert [round(result.frame.time, 1) for result in results] == [0, 0.2, 0.4, 0.6, 0.8]
    last = results[-1]
    assert isinstance(last, FrameResult) and labels(last.detections) == ["stop"] and last.timings
    assert last.frame.pixels().shape == (last.height, last.width, 3)

    frames = [Frame(each, n, "van", n) for n, each in enumerate([pixels, b"no picture", pixels])]
    old, bad, good = client.stream(frames, live=False, answer_after=0)
    assert old.skipped and bad.error and labels(good.detections) == ["stop"]


def follow_signs(client, start):
    route = Route(read_log(Path("drive.gpx")))
    clips = [Clip("drive.mp4", camera="van-7", start=start, route=route)]
    confirmed, passed = client.events(read_video("drive.mp4", packets=True), clips=clips)
    assert isinstance(passed, SignEvent) and confirmed.id == passed.id
    assert (confirmed.state, passed.state, passed.label) == ("confirmed", "passed", "stop")
    record = passed.to_record()
    assert (record["camera"], round(record["latitude"], 2)) == ("van-7", 48)

    watcher = SignWatcher(client.describe(), min_score=None, signs=(), clips=(), stale_seconds=180)
    events = []
    for result in client.stream(read_video("drive.mp4"), crops=True, **watcher.wanted):
        update = watcher.update(result)
        events += update.events
    assert update.limit is None and labels(update.result.detections) == ["stop"]
    assert [event.state for event in [*events, *watcher.finish()]] == ["confirmed", "passed"]


async def use_asyncio(address, pixels):
    async def camera_frames():
        yield pixels

    async with Client(address) as client:
        assert labels(await client.detect_async("photo.jpg")) == ["stop"]
        assert "stop" in (await client.describe_async()).labels
        (result,) = [each async for each in client.stream_async(camera_frames(), live=True)]
        assert labels(result.detections) == ["stop"]
        events = [each async for each in client.events_async(read_video("drive.mp4"))]
        assert labels(events) == ["stop", "stop"]


def main(address, start):
    assert issubclass(FrameError, SignSightError) and issubclass(ServerError, SignSightError)
    assert all(map(callable, (Tls, gpsd_route, read_live)))
    pixels = np.asarray(Image.open("photo.jpg"))
    use_a_detector(pixels)
    with Client(address, in_flight=16, timeout=10, reconnect=60) as client:
        use_a_client(client, pixels)
        follow_signs(client, start)
    asyncio.run(use_asyncio(address, pixels))
