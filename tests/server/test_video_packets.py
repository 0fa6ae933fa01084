"""Video packets from a client that is not ours."""

import io
import threading
import time
from itertools import islice

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signsight_core.media.video_frames import PacketDecoder
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.overload import STALE_SECONDS, DecodingLoad, Pace
from signsight_server.server import private_server
from signsight_server.video import decoder as video_decoder
from tests.serving import JPEG, eventually, labels, memory_cap, messages, refusal, stub_at
from tests.videos import encode, sliding

H264 = pb.VideoFormat(codec=pb.VIDEO_CODEC_H264)


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    path = encode(tmp_path_factory.mktemp("video") / "a.ts", sliding(36), sc_threshold="0")
    with av.open(path) as container:
        start = container.streams.video[0].start_time
        made = [
            pb.Frame(
                time_us=round((packet.pts - start) * packet.time_base * 10**6),
                packet=pb.VideoPacket(data=bytes(packet), key=packet.is_keyframe),
            )
            for packet in container.demux()
            if packet.size
        ]
    made[0].packet.format.CopyFrom(H264)
    return made


@pytest.fixture(scope="module")
def stub(server):
    with stub_at(server.address) as connected:
        yield connected


def test_replies_come_in_the_order_of_showing_and_resume_by_time(stub, frames):
    replies = list(stub.DetectStream(messages(frames, answer_after_us=200_000)))
    assert [reply.time_us for reply in replies] == list(range(0, 36 * 40_000, 40_000))
    assert [frames[reply.index].time_us for reply in replies] == [r.time_us for r in replies]
    assert [reply.index for reply in replies] != list(range(36))
    assert [reply.skipped for reply in replies[:6]] == [pb.SKIP_REASON_BEFORE_RESUME] * 6
    assert [labels(reply.result) for reply in replies[6:]] == [["stop"]] * 30


def test_a_live_stream_that_falls_behind_recovers_at_a_key_frame(detector, frames, monkeypatch):
    decode = video_decoder.VideoDecoder.decode

    def slow_once(self, job, packet):
        job.arrived = time.perf_counter() - (job.reply.index == 5)
        return decode(self, job, packet)

    monkeypatch.setattr(video_decoder.VideoDecoder, "decode", slow_once)
    with private_server(detector) as address, stub_at(address) as stub:
        replies = list(stub.DetectStream(messages(frames, mode=pb.STREAM_MODE_LIVE)))
    assert [reply.time_us for reply in replies] == list(range(0, 36 * 40_000, 40_000))
    behind = {reply.index for reply in replies if reply.skipped == pb.SKIP_REASON_BEHIND}
    assert frames[12].packet.key and set(range(5, 12)) <= behind and max(behind) == 11
    assert not any(reply.HasField("error") for reply in replies)
    assert labels(replies[-1].result) == ["stop"]


def test_when_decoders_cannot_keep_up_no_decoded_frame_is_wasted(detector, frames, monkeypatch):
    infer = detector.infer
    monkeypatch.setattr(detector, "infer", lambda *batch: time.sleep(0.02) or infer(*batch))
    monkeypatch.setattr(DecodingLoad, "is_too_high", True)
    with private_server(detector, workers=1) as address, stub_at(address) as stub:
        replies = list(stub.DetectStream(messages(frames, mode=pb.STREAM_MODE_LIVE)))
    assert [reply.time_us for reply in replies] == list(range(0, 36 * 40_000, 40_000))
    assert replies[0].HasField("result") and replies[-1].skipped == pb.SKIP_REASON_BEHIND
    assert pb.SKIP_REASON_SUPERSEDED not in {reply.skipped for reply in replies}


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_slow_decoder_opens_and_closes_off_the_loop_and_no_frame_falls_behind(
    detector, frames, monkeypatch, is_cancelled
):
    threads, going_on = [], threading.Event()

    class Slow(PacketDecoder):
        def __init__(self, video):
            threads.append(threading.current_thread().name)
            time.sleep(2 * STALE_SECONDS)
            super().__init__(video)

        def close(self):
            threads.append(threading.current_thread().name)
            super().close()

    def camera():
        yield from frames[:12]
        going_on.wait(30 * is_cancelled)

    monkeypatch.setattr(detector, "video_decoder", lambda: Slow)
    with private_server(detector) as address, stub_at(address) as stub:
        call = stub.DetectStream(messages(camera(), mode=pb.STREAM_MODE_LIVE))
        replies = list(islice(call, 8 if is_cancelled else None))
        call.cancel()
        going_on.set()
        eventually(lambda: len(threads) == 2)
    assert threads == ["signsight-video-opening"] * 2
    assert pb.SKIP_REASON_BEHIND not in {reply.skipped for reply in replies}


def test_a_decoder_that_took_seconds_to_open_does_not_excuse_stale_packets():
    pace = Pace()
    pace.excuse(10)
    now = time.perf_counter()
    assert pace.skips(now - 1, key=False) and not pace.skips(now - 0.3, key=False)


def test_a_video_past_the_limit_is_refused_before_it_is_decoded(server, stub):
    file = io.BytesIO()
    with av.open(file, "w", format="h264") as container:
        stream = container.add_stream("libx264", 1, {"preset": "ultrafast", "tune": "zerolatency"})
        stream.width, stream.height = 8192, 5008
        grey = av.VideoFrame.from_ndarray(np.full((7512, 8192), 128, np.uint8), "yuv420p")
        container.mux(stream.encode(grey) + stream.encode())
    huge = pb.Frame(packet=pb.VideoPacket(data=file.getvalue(), format=H264, key=True))
    with memory_cap(server, 200):
        refused, next_one = stub.DetectStream(messages([huge, pb.Frame(picture=JPEG)]))
    assert refused.error.code == pb.ERROR_CODE_TOO_LARGE and "8192x5008" in refused.error.message
    assert labels(next_one.result) == ["stop"]


def test_misplaced_packets_are_told_why(stub, frames):
    (reply,) = stub.DetectStream(messages(frames[1:2]))
    assert "must give its format" in reply.error.message
    assert "need a stream" in refusal(lambda: stub.Detect(pb.DetectRequest(frame=frames[0])))[1]
    twice = [*messages(frames[:3]), *messages([])]
    assert "only a stream's first" in refusal(lambda: list(stub.DetectStream(iter(twice))))[1]


@settings(max_examples=25)
@given(
    video=st.builds(
        pb.VideoFormat,
        codec=st.sampled_from([1, 1, 1, 2, 0]),
        extradata=st.sampled_from([b"", b"", b"\1junk", b"\0\0\1\x67junk"]),
        rotation=st.integers(-(2**31), 2**31 - 1),
        pixel_aspect=st.just(0) | st.floats(),
        matrix=st.none() | st.integers(0, 20) | st.integers(0, 2**32 - 1),
    ),
    spoiled=st.dictionaries(st.integers(0, 7), st.binary(max_size=40)),
)
def test_whatever_a_video_holds_each_packet_gets_one_reply(stub, frames, video, spoiled):
    sent = [
        pb.Frame(packet=pb.VideoPacket(data=spoiled.get(number, frame.packet.data)))
        for number, frame in enumerate(frames[:8])
    ]
    sent[0].packet.format.CopyFrom(video)
    *replies, last = stub.DetectStream(messages([*sent, pb.Frame(picture=JPEG)]))
    assert sorted(reply.index for reply in replies) == list(range(8))
    assert pb.ERROR_CODE_INTERNAL not in {reply.error.code for reply in replies}
    assert labels(last.result) == ["stop"]
