"""A real server, spoken to through the generated stubs alone."""

import queue
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from signsight import Client
from signsight_bench.server_process import SERVE, server_process
from signsight_core.selection import MAIN_SIGNS
from signsight_proto import CHANNEL_OPTIONS
from signsight_proto.v1 import detection_pb2 as pb
from signsight_proto.v1.detection_pb2_grpc import DetectionServiceStub
from signsight_server.server import private_server
from tests.helpers import LIMIT_50, STOP, drawn, encoded, signsight
from tests.serving import JPEG, eventually, labels, messages, metrics_port, refusal, stub_at, timed

PIXELS = drawn(STOP).pixels
SERVICE = "signsight.v1.DetectionService"


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address, CHANNEL_OPTIONS) as opened:
        yield opened


@pytest.fixture
def stub(channel):
    return DetectionServiceStub(channel)


def raw(pixels, kind, **changes):
    height, width = pixels.shape[:2]
    fields = {"width": width, "height": height, "format": kind, "data": pixels.tobytes()}
    return pb.Frame(raw=pb.RawPixels(**fields | changes))


def test_every_kind_of_frame_gives_the_same_sign(stub):
    frames = [
        raw(PIXELS, pb.PIXEL_FORMAT_RGB),
        raw(PIXELS[..., ::-1], pb.PIXEL_FORMAT_BGR),
        pb.Frame(picture=encoded(PIXELS, "PNG")),
        pb.Frame(picture=JPEG),
    ]
    rgb, bgr, png, jpeg = (stub.Detect(pb.DetectRequest(frame=frame)).result for frame in frames)
    assert rgb.detections == bgr.detections == png.detections
    assert labels(rgb) == labels(jpeg) == ["stop"]
    assert (jpeg.width, jpeg.height, jpeg.timings.batch_size) == (1280, 720, 1)
    assert min(jpeg.timings.decode_ms, jpeg.timings.find_ms, jpeg.timings.read_ms) > 0


def test_a_raw_4k_frame_passes_grpcs_usual_limit(stub):
    frame = raw(drawn(STOP, 3840, 2160).pixels, pb.PIXEL_FORMAT_RGB)
    assert labels(stub.Detect(pb.DetectRequest(frame=frame)).result) == ["stop"]


BAD_FRAMES = {
    "empty": pb.Frame(),
    "truncated": pb.Frame(picture=JPEG[:9000]),
    "not a picture": pb.Frame(picture=b"junk"),
    "need a format": raw(PIXELS, pb.PIXEL_FORMAT_UNSPECIFIED),
    "take 2764800 bytes, not 3": raw(PIXELS, pb.PIXEL_FORMAT_RGB, data=b"abc"),
    "no pixels": raw(PIXELS, pb.PIXEL_FORMAT_RGB, width=0),
    "too large": raw(PIXELS, pb.PIXEL_FORMAT_RGB, width=30000, height=30000),
}


@pytest.mark.parametrize("cause", BAD_FRAMES)
def test_a_bad_frame_is_told_why_and_harms_no_other(stub, cause):
    good, too_large = pb.Frame(picture=JPEG), cause == "too large"
    replies = list(stub.DetectStream(messages([good, good, BAD_FRAMES[cause], good, good])))
    assert [labels(reply.result) for reply in replies] == [["stop"]] * 2 + [[]] + [["stop"]] * 2
    assert replies[2].index == 2 and cause in replies[2].error.message
    assert replies[2].error.code == (
        pb.ERROR_CODE_TOO_LARGE if too_large else pb.ERROR_CODE_BAD_FRAME
    )
    code, details = refusal(lambda: stub.Detect(pb.DetectRequest(frame=BAD_FRAMES[cause])))
    assert code.name == ("RESOURCE_EXHAUSTED" if too_large else "INVALID_ARGUMENT")
    assert cause in details


def test_a_fault_of_the_servers_own_costs_one_frame(detector, monkeypatch):
    examine = detector.infer

    def examine_or_fail(sources, selections):
        if b"poison" in sources:
            raise ZeroDivisionError
        return examine(sources, selections)

    monkeypatch.setattr(detector, "infer", examine_or_fail)
    with private_server(detector) as address, Client(address) as client:
        results = list(client.stream([JPEG] * 9 + [b"poison"] + [JPEG] * 9))
    assert [number for number, result in enumerate(results) if not result.detections] == [9]
    assert results[9].error == "the server failed on this frame"


def test_lossless_streams_share_batches_and_get_their_own_answers_in_order(detector, monkeypatch):
    monkeypatch.setattr("signsight_server.overload._CPU_BATCH_SECONDS", 60)
    pictures = {"stop": JPEG, "speed_limit_50": encoded(drawn(LIMIT_50, 800, 800).pixels)}

    def run(label):
        wanted = pb.Filter(signs=[label])
        return list(stub.DetectStream(messages(timed(40, pictures[label]), filter=wanted)))

    order = [*pictures] * 3
    with (
        private_server(detector) as address,
        stub_at(address) as stub,
        ThreadPoolExecutor(len(order)) as pool,
    ):
        streams = list(pool.map(run, order))
    for label, replies in zip(order, streams, strict=True):
        assert [(r.index, r.time_us) for r in replies] == [(n, 1000 * n) for n in range(40)]
        assert [labels(reply.result) for reply in replies] == [[label]] * 40
    assert max(reply.result.timings.batch_size for replies in streams for reply in replies) > 1


def test_a_live_stream_skips_to_the_newest_frame_and_counts_the_rest(stub, metric):
    before = metric("signsight_frames_total", outcome="skipped")
    slow = encoded(drawn(STOP, 3840, 2160).pixels, progressive=True, quality=30)
    replies = list(stub.DetectStream(messages(timed(200, slow), mode=pb.STREAM_MODE_LIVE)))
    assert [reply.index for reply in replies] == list(range(200))
    skipped = [reply for reply in replies if not reply.HasField("result")]
    assert {reply.skipped for reply in skipped} == {pb.SKIP_REASON_SUPERSEDED}
    assert labels(replies[-1].result) == ["stop"]
    assert metric("signsight_frames_total", outcome="skipped") - before == len(skipped)


def test_a_resumed_stream_examines_only_later_frames(stub):
    replies = list(stub.DetectStream(messages(timed(4), answer_after_us=1000)))
    assert [reply.skipped for reply in replies[:2]] == [pb.SKIP_REASON_BEFORE_RESUME] * 2
    assert [labels(reply.result) for reply in replies[2:]] == [["stop"]] * 2


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        (list(messages(timed(1)))[1:], "must hold its settings"),
        ([*messages(timed(1)), *messages([])], "only a stream's first"),
        (list(messages([], filter=pb.Filter(signs=["nope"]))), "no sign named 'nope'"),
        (list(messages([], filter=pb.Filter(min_score=2))), "from 0 to 1"),
    ],
    ids=range(4),
)
def test_bad_settings_are_refused(stub, requests, cause):
    code, details = refusal(lambda: list(stub.DetectStream(iter(requests))))
    assert code == grpc.StatusCode.INVALID_ARGUMENT and cause in details


def test_a_client_that_vanishes_leaves_nothing_behind(stub, metric):
    call = stub.DetectStream(messages(timed(100_000)))
    next(call)
    assert metric("signsight_streams") == 1
    call.cancel()
    eventually(lambda: metric("signsight_streams") == metric("signsight_queue_depth") == 0)
    assert len(list(stub.DetectStream(messages(timed(3))))) == 3


def test_metrics_follow_the_frames(stub, metric):
    def counts():
        return [
            metric("signsight_frames_total", outcome="answered"),
            metric("signsight_frames_total", outcome="error"),
            metric("signsight_detections_total", label="stop"),
            metric("signsight_stage_seconds_count", stage="total"),
            metric("signsight_batch_size_sum"),
        ]

    before = counts()
    list(stub.DetectStream(messages([*timed(3), pb.Frame()])))
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [3, 1, 3, 4, 4]
    assert metric("signsight_model_info", device="cpu", runtime="openvino", precision="int8") == 1


def test_description_health_and_reflection(channel, stub):
    model = stub.DescribeModel(pb.DescribeModelRequest())
    reported = {*MAIN_SIGNS, "speed_limit_40", "end_of_speed_limit"}
    assert reported <= set(model.default_signs) < set(model.labels)
    assert (model.device, model.precision, model.limits.max_streams) == ("cpu", "int8", 512)
    for service in ("", SERVICE):
        request = health_pb2.HealthCheckRequest(service=service)
        assert health_pb2_grpc.HealthStub(channel).Check(request).status == 1
    assert SERVICE in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_a_busy_port_is_an_error(server):
    port = server.address.rpartition(":")[2]
    assert "port is in use" in signsight("serve", "--port", port, status=1).stderr
    port = metrics_port(server)
    done = signsight("serve", "--port=0", "--metrics-port", port, status=1)
    assert "cannot serve metrics" in done.stderr


def test_the_stream_limit_and_draining_on_sigterm(monkeypatch):
    monkeypatch.setenv("SIGNSIGHT_MAX_STREAMS", "1")
    with server_process(SERVE) as server, grpc.insecure_channel(server.address) as channel:
        stub, feed = DetectionServiceStub(channel), queue.Queue()
        call = stub.DetectStream(messages(iter(feed.get, None)))
        feed.put(pb.Frame(picture=JPEG))
        next(call)
        code, details = refusal(lambda: list(stub.DetectStream(messages([]))))
        assert code == grpc.StatusCode.RESOURCE_EXHAUSTED and "limit of 1 streams" in details

        server.process.terminate()
        eventually(lambda: "Stopping\n" in server.log)
        feed.put(pb.Frame(picture=JPEG))
        feed.put(None)
        assert [labels(reply.result) for reply in call] == [["stop"]]
        assert server.process.wait(20) == 0
