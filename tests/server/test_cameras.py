"""WatchCamera and ListCameras, from Python and from the Node client."""

import asyncio
import json
import queue
import subprocess
from contextlib import contextmanager, suppress
from functools import cache
from itertools import groupby

import grpc
import numpy as np
import pytest

from signsight import Clip, Frame, SignWatcher
from signsight_bench.server_process import SERVE, server_process
from signsight_client.drawn.drive import RATE, draw_frame, drawn_clip
from signsight_drives.resume import TokenError
from signsight_proto import RESUME_TRAILER
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.cameras.watch import Watch
from signsight_server.job import Job
from signsight_server.model import Model
from signsight_server.monitoring import cameras
from signsight_server.server import private_server
from signsight_server.service import DetectionService
from tests.drives.test_resume import forgeries
from tests.helpers import ROOT, encoded, json_lines
from tests.serving import JPEG, eventually, needs, refusal, stub_at

DRAWN = drawn_clip()
FIXES = [(fix.time - DRAWN.start, *fix.position[:2]) for fix in DRAWN.route.fixes]
STEP = 3  # frames of the drawn drive
SIGNS = ["speed_limit_50", "priority_road", "speed_limit_80"]
BLACK = encoded(np.zeros((36, 64, 3), np.uint8))
NODE = ROOT / "examples" / "node"


@cache
def jpegs():
    """It ends with the third sign still in view."""
    return [encoded(draw_frame(number, 640, 360).pixels) for number in range(0, 132, STEP)]


def frame(picture, seconds):
    return pb.WatchCameraRequest(frame=pb.Frame(picture=picture, time_us=round(seconds * 1e6)))


def opening(camera="van", **settings):
    return pb.WatchCameraRequest(settings=pb.CameraSettings(camera=camera, **settings))


def the_drive(**settings):
    yield opening(country="DE", epoch_us=round(DRAWN.start * 1e6), **settings)
    for seconds, latitude, longitude in FIXES:
        place = pb.Position(latitude=latitude, longitude=longitude)
        yield pb.WatchCameraRequest(fix=pb.GpsFix(time_us=round(seconds * 1e6), position=place))
    yield from (frame(jpeg, number * STEP / RATE) for number, jpeg in enumerate(jpegs()))


def passed(replies):
    return [e for reply in replies for e in reply.events if e.state == pb.SIGN_STATE_PASSED]


@pytest.fixture(scope="module")
def stub(server):
    with stub_at(server.address) as stub:
        yield stub


@pytest.fixture(scope="module")
def replies(stub):
    return list(stub.WatchCamera(the_drive()))


def test_it_answers_as_detect_does(replies, client):
    watcher = SignWatcher(
        client.describe(), country="DE", clips=[Clip("van", start=DRAWN.start, route=DRAWN.route)]
    )
    frames = [Frame(jpeg, n * STEP / RATE, "van", n) for n, jpeg in enumerate(jpegs())]
    updates = [watcher.update(result) for result in client.stream(frames, **watcher.wanted)]
    *answers, last = replies
    for reply, update in zip(answers, updates, strict=True):
        assert (reply.limit.value or None, reply.health) == (update.limit, pb.CAMERA_HEALTH_OK)
        assert [(d.label, d.track_id, d.box.x1) for d in reply.frame.result.detections] == [
            (d.label, d.track_id, d.box[0]) for d in update.result.detections
        ]
    assert answers[-1].limit == pb.SpeedLimit(value=50, unit="km/h")
    assert answers[-1].vehicle.speed_kmh == pytest.approx(46.8, abs=0.1)
    events = [event for update in updates for event in update.events] + watcher.finish()
    expected = [event for event in events if event.state == "passed"]
    assert [event.label for event in expected][:3] == SIGNS and passed([last])
    assert any(event.sign_position for event in expected)
    for ours, theirs in zip(passed(replies), expected, strict=True):
        assert (ours.label, ours.side) == (theirs.label, theirs.side or "")
        assert ours.vehicle.position.latitude == theirs.latitude
        assert ours.sign_position.longitude == (theirs.sign_longitude or 0)
        assert ours.vehicle.utc_us == round(theirs.utc.timestamp() * 1e6)


def test_a_resumed_call_skips_what_its_token_covers_and_goes_on_the_same(stub, replies):
    place = next(n for n, reply in enumerate(replies) if n > 30 and reply.resume_token)
    again = list(stub.WatchCamera(the_drive(resume_token=replies[place].resume_token)))
    assert {reply.frame.skipped for reply in again[: place + 1]} == {pb.SKIP_REASON_BEFORE_RESUME}
    assert passed(replies[: place + 1]) + passed(again) == passed(replies)
    assert [r.limit for r in again[place:]] == [r.limit for r in replies[place:]]


def test_filters_and_crops(stub):
    wanted = pb.Filter(signs=["priority_road"], crops=True)
    *answers, last = stub.WatchCamera(the_drive(filter=wanted))
    (event,) = passed([*answers, last])
    assert event.crop.startswith(b"\xff\xd8") and answers[-1].limit.value == 50
    assert {d.label for reply in answers for d in reply.frame.result.detections} == {event.label}


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ([opening("")], "needs a name"),
        ([opening("x" * 129)], "needs a name"),
        ([opening("van\x1b[2J")], "needs a name"),
        ([opening(country="XX")], "no speed unit"),
        ([opening(fov=float("nan"))], "fov"),
        ([opening(epoch_us=2**62)], "centuries"),
        ([opening(filter=pb.Filter(signs=["unicorn"]))], "no sign named"),
        ([frame(BLACK, 0)], "first message"),
        ([opening(), opening()], "first message"),
        ([opening(resume_token=b"junk")], "resume token is damaged"),
    ],
)
def test_refusals(stub, requests, cause):
    call = stub.WatchCamera(iter(requests))
    code, details = refusal(lambda: list(call))
    assert code == grpc.StatusCode.INVALID_ARGUMENT and cause in details
    assert (RESUME_TRAILER in dict(call.trailing_metadata())) == ("token" in cause)


def test_a_bad_frame_or_time_fails_alone(stub):
    times = [(b"junk", 0), (BLACK, 1), (BLACK, 1), (BLACK, 0.5), (BLACK, 9e12), (BLACK, 2)]
    *answers, _ = stub.WatchCamera(iter([opening(), *(frame(*each) for each in times)]))
    assert [bool(reply.frame.error.message) for reply in answers] == [1, 0, 1, 1, 1, 0]
    assert answers[0].health == pb.CAMERA_HEALTH_SILENT


def test_a_forged_token_works_or_is_refused(detector, replies):
    place = next(n for n, reply in enumerate(replies) if n > 30 and reply.resume_token)
    model, settings, worked = Model(detector), next(the_drive()).settings, 0

    class Context:
        async def write(self, reply):
            reply.SerializeToString()

    async def carry_on():
        watch = Watch(settings, model, Context(), None)
        for reply in replies[place + 1 : place + 4]:
            job = Job(None, None, 0)
            job.reply.CopyFrom(reply.frame)
            await watch.answer(job)
        await watch.finish()

    for settings.resume_token in forgeries(replies[place].resume_token, 150):
        with suppress(TokenError):
            asyncio.run(carry_on())
            worked += 1
    assert 15 < worked < 135


@contextmanager
def open_call(stub, requests):
    feed = queue.Queue()
    for request in requests:
        feed.put(request)
    call = stub.WatchCamera(iter(feed.get, None))
    try:
        yield call
    finally:
        call.cancel()
        feed.put(None)


def status_of(stub, name):
    listed = stub.ListCameras(pb.ListCamerasRequest()).cameras
    return next((camera for camera in listed if camera.name == name), None)


def test_health_is_listed_and_counted(stub, metric):
    frames = [frame(BLACK, seconds) for seconds in range(4)]
    before = metric("signsight_cameras", state="dark")
    with (
        open_call(stub, [opening("<b>Lkw ü</b>"), *frames]) as call,
        open_call(stub, [opening("mute")]),
    ):
        assert [next(call).health for _ in frames][-1] == pb.CAMERA_HEALTH_DARK
        status = status_of(stub, "<b>Lkw ü</b>")
        assert status.health == pb.CAMERA_HEALTH_DARK and status.connected and status.frame_rate > 0
        assert metric("signsight_cameras", state="dark") == before + 1
        eventually(lambda: status_of(stub, "mute"))
        assert status_of(stub, "mute").health == pb.CAMERA_HEALTH_SILENT
        assert metric("signsight_stalled_cameras") == 1
    eventually(lambda: not status_of(stub, "mute").connected)


def test_the_list_is_bounded_and_forgets(monkeypatch):
    now, listed = [0.0], cameras.Cameras()
    monkeypatch.setattr(cameras.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(cameras, "MOST_CAMERAS", 3)
    with listed.call("stays") as contact:
        for name in "abcdefghij" * 6:
            now[0] += 1 / 30
            contact.note_frame("ok", was_examined=True)
            with listed.call(name):
                pass
        assert [status.name for status in listed.here()] == ["stays", "i", "j"]
        assert listed.here()[0].frame_rate == pytest.approx(30, abs=1.5)
        now[0] += cameras.FORGET_SECONDS + 1
        assert [status[:3] for status in listed.here()] == [("stays", "silent", 0)]


def test_signs_are_handed_on_when_a_drive_ends_but_not_when_its_call_is_cut(detector, monkeypatch):
    handed, made = [], DetectionService.__init__

    async def take(events):
        handed.extend((event.camera, event.label) for event in events)

    def make(self, *arguments):
        made(self, *arguments)
        self.on_passed = take

    monkeypatch.setattr(DetectionService, "__init__", make)
    requests = [opening(), *(frame(JPEG, tenths / 10) for tenths in range(5))]
    with private_server(detector) as address, stub_at(address) as stub:
        for _ in range(3):
            with open_call(stub, requests) as call:
                assert [event.label for _ in range(5) for event in next(call).events] == ["stop"]
            eventually(lambda: not status_of(stub, "van").connected)
        assert handed == []
        list(stub.WatchCamera(iter(requests)))
    assert handed == [("van", "stop")]


@needs("node")
@pytest.mark.skipif(not (NODE / "node_modules").exists(), reason=f"run `npm ci` in {NODE}")
def test_the_node_client_loses_no_sign_with_its_server(detector, replies, tmp_path):
    paths = [tmp_path / f"{number}.jpg" for number in range(len(jpegs()))]
    for path, jpeg in zip(paths, jpegs(), strict=True):
        path.write_bytes(jpeg)
    # The client waits at the last frame until the test has killed its server.
    held = paths[-1]
    held.unlink()
    subprocess.run(["mkfifo", held], check=True)
    (tmp_path / "gps").write_text("".join("{},{},{}\r\n".format(*fix) for fix in FIXES))
    with server_process([*SERVE, "--device=cpu", "--workers=1"]) as first:
        command = [
            "timeout",
            "120",
            "node",
            NODE / "watch.js",
            "--camera=van",
            "--country=DE",
            "--gps=gps",
        ]
        command += [f"--server={first.address}", "--rate=10", "--start=2025-06-01T12:00:00Z"]
        with subprocess.Popen([*command, *paths], cwd=tmp_path, stdout=subprocess.PIPE) as node:
            try:
                lines = []
                while sum("sign" in line for line in lines) < 2:
                    lines.append(json.loads(node.stdout.readline()))
                first.process.kill()
                first.process.wait()
                with private_server(detector, port=int(first.address.rpartition(":")[2])):
                    held.write_bytes(jpegs()[-1])
                    lines += json_lines(node.communicate(timeout=60)[0].decode())
            finally:
                node.terminate()
    assert node.returncode == 0
    signs = [line["sign"] for line in lines if "sign" in line]
    assert [(sign["id"], sign["vehicle"]["position"]["latitude"]) for sign in signs] == [
        (event.id, event.vehicle.position.latitude) for event in passed(replies)
    ]
    limits = [line["limit"] and line["limit"]["value"] for line in lines if "limit" in line]
    assert [limit for limit, _ in groupby(limits)] == [None, 50]
