"""Frames that take servers down, against a stand-in that is lost whenever it is sent one."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from signsight import Client, Frame, FrameError, read_video
from signsight_proto import ACCEPTED_HEADER, MAX_MESSAGE_BYTES
from signsight_proto.v1 import detection_pb2 as pb
from signsight_proto.v1 import detection_pb2_grpc
from signsight_server.server import private_server
from tests.serving import JPEG
from tests.videos import encode, sliding


class Fragile:
    WatchCamera = ListCameras = None
    poison, deaths = b"poison", 0

    def DescribeModel(self, _request, _context):
        return pb.DescribeModelResponse(limits=pb.Limits(max_message_bytes=MAX_MESSAGE_BYTES))

    def Detect(self, request, context):
        context.send_initial_metadata([(ACCEPTED_HEADER, "1")])
        self.examine(request.frame, context)
        return pb.DetectResponse()

    def DetectStream(self, requests, context):
        next(requests)
        context.send_initial_metadata([(ACCEPTED_HEADER, "1")])
        for index, request in enumerate(requests):
            self.examine(request.frame, context)
            yield pb.DetectStreamResponse(index=index, result=pb.Result(width=1))

    def examine(self, frame, context):
        if self.poison in (frame.picture, frame.packet.data):
            self.deaths += 1
            time.sleep(0.3)  # until the client has sent all that it may, however busy the machine
            context.abort(grpc.StatusCode.UNAVAILABLE, "Socket closed")


@pytest.fixture
def fragile():
    service, server = Fragile(), grpc.server(ThreadPoolExecutor(4))
    detection_pb2_grpc.add_DetectionServiceServicer_to_server(service, server)
    service.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield service
    server.stop(0).wait()


def blocking(address, frames):
    with Client(address) as client:
        return list(client.stream(frames))


def in_asyncio(address, frames):
    async def run():
        async with Client(address) as client:
            return [result async for result in client.stream_async(frames)]

    return asyncio.run(run())


@pytest.mark.parametrize("stream", [blocking, in_asyncio])
def test_the_picture_is_named_and_its_neighbours_are_answered(fragile, stream):
    frames = [Frame(b"poison" if n == 5 else b"fine", source=f"{n}.jpg") for n in range(30)]
    results = stream(fragile.address, frames)
    assert [result.frame for result in results] == frames
    assert [result.frame.source for result in results if result.error] == ["5.jpg"]
    assert "went down 3 times" in results[5].error and fragile.deaths == 3


@pytest.mark.parametrize("is_async", [False, True])
def test_a_single_picture_is_named(fragile, tmp_path, is_async):
    (tmp_path / "bad.jpg").write_bytes(fragile.poison)
    with Client(fragile.address) as client, pytest.raises(FrameError, match=r"bad\.jpg: given up"):
        if is_async:
            asyncio.run(client.detect_async(tmp_path / "bad.jpg"))
        else:
            client.detect(tmp_path / "bad.jpg")
    assert fragile.deaths == 3


@pytest.mark.parametrize("stream", [blocking, in_asyncio])
def test_a_video_loses_the_groups_in_flight_and_goes_on(fragile, tmp_path, stream):
    path = encode(tmp_path / "a.mp4", sliding(96, 160, 96), bf="0", sc_threshold="0")
    frames = list(read_video(path, packets=True))
    packet = frames[15].picture
    fragile.poison = packet.group[packet.index][0]
    results = stream(fragile.address, frames)
    assert [result.frame.number for result in results] == list(range(96))
    assert [result.frame.number for result in results if result.error] == list(range(15, 72))


def test_a_single_picture_takes_no_streams_place(detector):
    with private_server(detector, max_streams=1) as address, Client(address) as client:
        results = client.stream([JPEG] * 99)
        assert next(results).detections and client.detect(JPEG)


def test_a_none_among_the_frames_is_an_error_not_the_end(fragile):
    with pytest.raises(TypeError):
        in_asyncio(fragile.address, [b"fine", None, b"fine"])
