"""What a server does when it is given more than it can examine, or a client misbehaves."""

import queue
import threading
import time
from itertools import repeat
from unittest.mock import patch

import grpc
import pytest
from PIL import Image

from signsight import Client, read_video
from signsight_proto.v1 import detection_pb2 as pb
from signsight_proto.v1.detection_pb2_grpc import DetectionServiceStub
from signsight_server.server import private_server
from signsight_server.stream import Stream
from signsight_server.video.decoder import VideoDecoder
from tests.helpers import STOP, drawn, encoded
from tests.serving import (
    JPEG,
    eventually,
    free_port,
    labels,
    memory_cap,
    messages,
    refusal,
    scrape,
    stub_at,
    timed,
)
from tests.videos import encode, sliding


@pytest.fixture
def gate(detector, monkeypatch):
    """Workers wait at it until it is set, as they would on a device that is far too slow."""
    opened, examine = threading.Event(), detector.infer
    monkeypatch.setattr(detector, "infer", lambda *batch: opened.wait(30) and examine(*batch))
    return opened


@pytest.mark.parametrize(("mib", "held"), [(8, 3), (16, 6)])
def test_waiting_frames_are_bounded_in_bytes_and_none_is_lost(detector, gate, mib, held):
    large = encoded(drawn(STOP).pixels, "BMP")  # 2.64 MiB
    limits = {"workers": 1, "max_batch": 64, "max_queue_mib": mib}
    read, take = [], Stream._take
    with (
        patch.object(Stream, "_take", lambda *args: read.append(0) or take(*args)),
        private_server(detector, **limits) as address,
        stub_at(address) as stub,
    ):
        call = stub.DetectStream(messages(timed(8, large)))
        eventually(lambda: len(read) >= held)
        time.sleep(0.3)  # the rest would take a few milliseconds to come
        read_while_stuck = len(read)
        gate.set()
        assert [labels(reply.result) for reply in call] == [["stop"]] * 8
    assert read_while_stuck == held


@pytest.mark.parametrize("has_had_a_turn", [False, True])
def test_a_video_that_falls_behind_keeps_its_waiting_frame_only_if_it_has_had_none(
    detector, gate, monkeypatch, tmp_path, has_had_a_turn
):
    video = [*read_video(encode(tmp_path / "a.mp4", sliding(4), bf="0"), packets=True)]
    port, decode = free_port(), VideoDecoder.decode

    def late_at_the_end(self, job, packet):
        job.arrived = time.perf_counter() - (job.reply.index == 2)
        return decode(self, job, packet)

    def camera():
        yield video[0]
        assert busy.wait(30)
        yield from video[1:]
        eventually(lambda: scrape(port, "signsight_frames_total", outcome="skipped") == 3)
        gate.set()

    busy, examine = threading.Event(), detector.infer
    monkeypatch.setattr(detector, "infer", lambda *batch: busy.set() or examine(*batch))
    monkeypatch.setattr(VideoDecoder, "decode", late_at_the_end)
    with (
        private_server(detector, workers=1, metrics_port=port) as address,
        Client(address) as client,
    ):
        if not has_had_a_turn:  # another stream has the only worker
            threading.Thread(target=client.detect, args=(JPEG,)).start()
            assert busy.wait(30)
        examined = [r.frame.number for r in client.stream(camera(), live=True) if not r.skipped]
    assert examined == ([0] if has_had_a_turn else [1])


@pytest.mark.parametrize(
    ("earlier_batches", "burst", "skipped"),
    [([0, 0], 4, []), ([0, 0.5], 4, []), ([0.5, 0.5], 4, [1, 2, 3]), ([0, 0], 5, [1, 2, 3, 4])],
    ids=["quick", "one hiccup", "slow", "more than two batches"],
)
def test_live_frames_that_come_together_are_all_examined_if_batches_are_quick(
    detector, gate, monkeypatch, earlier_batches, burst, skipped
):
    delays, busy = list(earlier_batches), threading.Event()
    submitted, examine, submit = [], detector.infer, Stream.submit

    def infer(*batch):
        if delays:
            time.sleep(delays.pop(0))
        else:
            busy.set()
        return examine(*batch)

    def camera():
        yield JPEG
        assert busy.wait(30)
        yield from [JPEG] * burst
        eventually(lambda: len(submitted) == 1 + burst)
        gate.set()

    monkeypatch.setattr(detector, "infer", infer)
    monkeypatch.setattr("signsight_server.overload._QUICK_BATCH_SECONDS", 0.4)  # on any machine
    with private_server(detector, workers=1, max_batch=2) as address, Client(address) as client:
        gate.set()
        for _ in earlier_batches:
            list(client.stream([b"refused at once"]))
        gate.clear()
        monkeypatch.setattr(Stream, "submit", lambda *args: submitted.append(submit(*args)))
        results = list(client.stream(camera(), live=True))
    assert [result.frame.number for result in results if result.skipped] == skipped


def test_a_cpu_takes_slow_frames_one_at_a_time(detector, monkeypatch):
    examine = detector.infer
    monkeypatch.setattr(detector, "infer", lambda *batch: time.sleep(0.13) or examine(*batch))
    with private_server(detector, workers=1) as address, Client(address) as client:
        sizes = [result.timings.batch_size for result in client.stream([JPEG] * 8)]
    assert sizes[4:] == [1] * 4  # the first batch is how it finds out


def test_single_pictures_past_the_limit_are_refused_at_once(detector, gate):
    request, port = pb.DetectRequest(frame=pb.Frame(picture=JPEG)), free_port()
    with (
        private_server(detector, max_streams=2, metrics_port=port) as address,
        stub_at(address) as stub,
    ):
        calls = [stub.Detect.future(request) for _ in range(3)]
        eventually(lambda: any(call.done() for call in calls))
        gate.set()
        assert sorted(call.code().name for call in calls) == ["OK", "OK", "RESOURCE_EXHAUSTED"]
        assert scrape(port, "signsight_refused_calls_total", reason="busy") == 1
        assert labels(stub.Detect(request).result) == ["stop"]


def test_a_client_that_stops_reading_is_not_read_and_then_loses_its_place(detector):
    port, tiny = free_port(), encoded(drawn(STOP, 64, 64).pixels)
    # Without it, gRPC's own buffers would take in megabytes of replies.
    deaf = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]
    with (
        private_server(detector, idle_seconds=1.5, metrics_port=port) as address,
        grpc.insecure_channel(address, deaf) as channel,
        Client(address) as other,
    ):
        send = channel.stream_stream(
            "/signsight.v1.DetectionService/DetectStream", pb.DetectStreamRequest.SerializeToString
        )
        call = send(messages(repeat(pb.Frame(picture=tiny))))
        eventually(lambda: scrape(port, "signsight_streams") == 1)
        assert all(result.detections for result in other.stream([JPEG] * 20))
        eventually(lambda: scrape(port, "signsight_streams") == 0)
        call.cancel()


def test_an_idle_stream_is_ended_and_our_client_carries_on(detector):
    port, feed = free_port(), queue.Queue()
    with private_server(detector, idle_seconds=0.2, metrics_port=port) as address:
        with stub_at(address) as stub:
            code, cause = refusal(lambda: list(stub.DetectStream(messages(iter(feed.get, None)))))
            feed.put(None)
        assert code == grpc.StatusCode.UNAVAILABLE and "idle for 0.2 s" in cause

        def after_a_pause():
            threading.Event().wait(1)
            yield b"junk"

        with Client(address, timeout=0.5, reconnect=0.5) as client:
            assert ["not a picture" in r.error for r in client.stream(after_a_pause())] == [True]


def test_past_a_limit_the_refusal_takes_little_memory(server):
    bomb = bytearray(encoded(drawn(STOP, 16, 16).pixels))
    sides = bomb.index(b"\xff\xc0") + 5
    bomb[sides : sides + 4] = (30_000).to_bytes(2) * 2
    with memory_cap(server, 400), grpc.insecure_channel(server.address) as channel:
        detect = DetectionServiceStub(channel).Detect.future
        for picture, cause in ((bytes(bomb), "30000x30000"), (bytes(129 * 2**20), "larger than")):
            code, said = refusal(detect(pb.DetectRequest(frame=pb.Frame(picture=picture))).result)
            assert code == grpc.StatusCode.RESOURCE_EXHAUSTED and cause in said
        assert labels(detect(pb.DetectRequest(frame=pb.Frame(picture=JPEG))).result().result) == [
            "stop"
        ]


def test_a_64_megapixel_photo_is_within_the_limits(client):
    photo = Image.fromarray(drawn(STOP).pixels).resize((10_656, 5_994), Image.Resampling.NEAREST)
    (result,) = client.stream([encoded(photo)])
    assert (result.width, result.detections[0].label) == (10_656, "stop")
