import asyncio
import socket
import subprocess
import sys
import time
from itertools import repeat

import pytest

from signsight import Client, Clip, Frame, FrameError, ServerError
from signsight_bench.server_process import SERVE, server_process
from signsight_client.connection import wire
from signsight_core.errors import SettingError
from signsight_proto import MAX_MESSAGE_BYTES
from tests.helpers import LIMIT_50, STOP, assert_finds, drawn, encoded

JPEG = encoded(drawn(STOP).pixels)


@pytest.fixture(params=["sync", "asyncio"])
def stream(request, server):
    """Runs a stream through either kind of call, adding each result to `into` as it comes."""

    def run_sync(frames, into, **options):
        with Client(server.address, in_flight=3) as client:
            for result in client.stream(frames, **options):
                into.append(result)

    async def run_async(frames, into, **options):
        async with Client(server.address, in_flight=3) as client:
            async for result in client.stream_async(frames, **options):
                into.append(result)

    if request.param == "sync":
        return run_sync
    return lambda *arguments, **options: asyncio.run(run_async(*arguments, **options))


def test_results_pair_with_their_frames(stream, tmp_path):
    named = Frame(drawn(LIMIT_50).pixels, time=1.5, source="van", number=7)
    missing, results = tmp_path / "gone.png", []
    stream([JPEG, missing, named, b"junk", bytes(MAX_MESSAGE_BYTES), JPEG], results, crops=True)
    assert [bool(result.error) for result in results] == [False, True, False, True, True, False]
    assert results[1].frame.source == str(missing) and "No such file" in results[1].error
    assert results[2].frame is named and "too large" in results[4].error
    assert_finds(results[2].detections, drawn(LIMIT_50).signs)
    assert results[5].frame.number == 5 and results[5].detections[0].crop.startswith(b"\xff\xd8")


def test_only_so_many_frames_are_in_flight(stream):
    results, ahead = [], []

    def frames():
        for sent in range(1, 31):
            ahead.append(sent - len(results))
            yield JPEG

    stream(frames(), results)
    assert len(results) == 30
    assert 2 <= max(ahead) <= 4  # three, and the one that is being handed to the caller


def test_the_sources_own_exception_arrives_after_its_frames(stream):
    def frames():
        yield JPEG
        raise KeyError("unplugged")

    results = []
    with pytest.raises(KeyError, match="unplugged"):
        stream(frames(), results)
    assert len(results) == 1


def test_resuming_and_bad_settings(stream):
    results = []
    stream([Frame(JPEG, time) for time in (0, 0.1, 0.2)], results, answer_after=0.1)
    assert [result.skipped for result in results] == [True, True, False]
    for _ in range(100):  # the refusal races with the frames being sent
        with pytest.raises(SettingError, match="no sign named"):
            stream([JPEG] * 3, [], signs="nope")


def test_a_file_past_the_limit_is_refused_unread(client, tmp_path):
    with (tmp_path / "scan.tif").open("wb") as sparse:
        sparse.truncate(2**40)
    with pytest.raises(FrameError, match="past the limit of 128 MiB"):
        client.detect(tmp_path / "scan.tif")


def test_sign_events(client, server):
    frames = [Frame(JPEG, number / 10, "front", number) for number in range(8)]
    clips = [Clip("front", camera="van-7", start=86_400)]

    async def in_asyncio():
        async with Client(server.address) as twin:
            return [event async for event in twin.events_async(frames, clips=clips)]

    for confirmed, passed in (list(client.events(frames, clips=clips)), asyncio.run(in_asyncio())):
        assert (confirmed.state, passed.state, confirmed.id) == ("confirmed", "passed", passed.id)
        assert (passed.label, passed.camera, passed.utc.day) == ("stop", "van-7", 2)
        assert confirmed.last_time < passed.last_time == 0.7 and passed.crop.startswith(b"\xff\xd8")
    assert list(client.events(frames, signs="yield")) == []


def test_one_picture(client, server, detector):
    async def detect():
        async with Client(server.address) as other:
            return await other.detect_async(JPEG), await other.describe_async()

    (found,) = client.detect(JPEG)
    assert found.box == pytest.approx(detector.detect(JPEG)[0].box)
    assert asyncio.run(detect()) == ([found], client.describe())
    with pytest.raises(FrameError, match=r"^gone\.jpg: cannot be read"):
        client.detect("gone.jpg")


def test_pixels_cross_a_network_as_jpeg(detector):
    frame = drawn(STOP)
    sent = wire.frame_message(Frame(frame.pixels), compress=True).frame.picture
    assert len(sent) < frame.pixels.nbytes / 10
    assert_finds(detector.detect(sent), frame.signs)


def test_leaving_a_stream_early_stops_reading_its_source(client):
    read = []
    results = client.stream(read.append(0) or JPEG for _ in repeat(0))
    next(results)
    results.close()
    time.sleep(0.3)
    assert len(read) <= 19


def test_no_server_is_a_clear_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ServerError, match=f"no server answers at {address}"):
            Client(address, timeout=0.3).detect(JPEG)


def test_a_server_that_stays_dead_is_an_error_not_an_early_end():
    with server_process(SERVE) as server, Client(server.address, reconnect=0.5) as client:
        results = client.stream(repeat(JPEG))
        next(results)
        server.process.kill()
        with pytest.raises(ServerError, match="was lost for"):
            list(results)


def test_a_client_loads_no_inference_runtime(server):
    script = f"""
import sys, numpy, signsight
signsight.Client({server.address!r}).detect(numpy.zeros((9, 9, 3), "uint8"))
print(sorted({{"openvino", "onnxruntime", "torch", "ultralytics"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
