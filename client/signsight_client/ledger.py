"""Pairs a stream's replies with the frames that were sent, for the sync and asyncio clients."""

import os
from collections import deque

from signsight_client import wire
from signsight_client.frames import Frame, FrameResult
from signsight_models.detection import PictureLike
from signsight_models.errors import FrameError
from signsight_proto.v1 import detection_pb2 as pb


class Ledger:
    def __init__(self, *, compress: bool) -> None:
        self._compress = compress
        self._pending: deque[tuple[Frame, str | None]] = deque()
        self._count = 0
        self.failure: Exception | None = None
        """What the caller's own source raised. gRPC would only log it."""

    def request(self, item: Frame | PictureLike) -> pb.DetectStreamRequest:
        frame = item if isinstance(item, Frame) else _as_frame(item, self._count)
        self._count += 1
        try:
            request, problem = wire.frame_message(frame, compress=self._compress), None
        except FrameError as error:
            # An empty frame holds its place, so that its error comes back in order.
            request, problem = pb.DetectStreamRequest(frame=pb.Frame()), str(error)
        self._pending.append((frame, problem))
        return request

    def result(self, reply: pb.DetectStreamResponse) -> FrameResult:
        frame, problem = self._pending.popleft()
        return FrameResult(frame, error=problem) if problem else wire.to_result(frame, reply)

    def close(self) -> None:
        if self.failure:
            raise self.failure


def _as_frame(picture: PictureLike, number: int) -> Frame:
    source = os.fspath(picture) if isinstance(picture, str | os.PathLike) else ""
    return Frame(picture, source=source, number=number)
