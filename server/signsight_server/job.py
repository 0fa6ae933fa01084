"""One frame, on its way from a call to its reply."""

import asyncio
import math
import time

from signsight_core.errors import FrameError
from signsight_core.media.planes import Decoded
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.messages import Source
from signsight_server.model import Filter, Model


class Job:
    __slots__ = ("answered", "arrived", "decoding", "filter", "model", "reply", "size", "source")

    def __init__(self, source: Source, wanted: Filter, time_us: int = 0, index: int = 0) -> None:
        self.filter = wanted
        self.model: Model | None = None
        """The one that gave its result."""
        self.reply = pb.DetectStreamResponse(time_us=time_us, index=index)
        self.answered: asyncio.Future[None] = asyncio.Future()
        self.arrived = time.perf_counter()
        self.decoding = 0.0
        """Seconds that its video packet took."""
        self.load(source)

    def load(self, source: Source) -> None:
        self.source = source
        self.size: int = len(source) if isinstance(source, bytes) else _bytes_as_rgb(source)

    def finish(self) -> None:
        self.source = b""  # the reply may wait long for a slow reader
        if not self.answered.done():  # it is cancelled if the client has gone
            self.answered.set_result(None)


def _bytes_as_rgb(source: Decoded | FrameError) -> int:
    return 0 if isinstance(source, FrameError) else math.prod(source.shape)
