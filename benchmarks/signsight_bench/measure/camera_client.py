"""Sends the usual client's streams to `WatchCamera`, so that one load can measure both calls."""

import uuid
from collections.abc import Iterable, Iterator
from operator import methodcaller
from typing import Any

from google.protobuf.message import Message

from signsight_client.connection.client import Client
from signsight_drives.gps.route import METRES_A_DEGREE
from signsight_proto.v1 import detection_pb2 as pb

_METHOD = f"/{pb.DESCRIPTOR.services_by_name['DetectionService'].full_name}/WatchCamera"
_SPEED = 14.0  # metres a second, eastwards


class CameraClient(Client):
    """Each stream is a new camera, with a GPS fix each second. Its frames' times must rise."""

    def __init__(self, address: str, **options: Any) -> None:
        super().__init__(address, **options)
        watch = self._channel.stream_stream(
            _METHOD, methodcaller("SerializeToString"), pb.WatchCameraResponse.FromString
        )
        self._stub.DetectStream = lambda requests, metadata: _Replies(
            watch(_as_camera(requests), metadata=metadata)
        )


class _Replies:
    """A `WatchCamera` call that yields only its frames' replies."""

    def __init__(self, call: Any) -> None:
        self._call, self.cancel = call, call.cancel

    def __iter__(self) -> Iterator[pb.DetectStreamResponse]:
        return (reply.frame for reply in self._call if reply.HasField("frame"))


def _as_camera(requests: Iterable[pb.DetectStreamRequest]) -> Iterator[Message]:
    last_second = None
    for request in requests:
        if request.HasField("settings"):
            mode, wanted = request.settings.mode, request.settings.filter
            settings = pb.CameraSettings(
                camera=uuid.uuid4().hex, country="DE", mode=mode, filter=wanted
            )
            yield pb.WatchCameraRequest(settings=settings)
            continue
        if (second := request.frame.time_us // 10**6) != last_second:
            last_second = second
            place = pb.Position(latitude=1, longitude=second * _SPEED / METRES_A_DEGREE % 180)
            yield pb.WatchCameraRequest(fix=pb.GpsFix(time_us=second * 10**6, position=place))
        yield request  # a frame is the same on the wire, and no real client would copy it
