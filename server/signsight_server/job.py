"""One frame, on its way from a call to its reply."""

import time
from collections.abc import Callable

from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.messages import Source
from signsight_server.model import Filter, Model


class Job:
    __slots__ = (
        "arrived",
        "decoding",
        "failure",
        "filter",
        "is_done",
        "model",
        "on_done",
        "reply",
        "size",
        "source",
    )

    def __init__(
        self,
        wanted: Filter,
        on_done: Callable[["Job"], None],
        size: int,
        time_us: int = 0,
        index: int = 0,
    ) -> None:
        """`on_done` is called on the event loop, once the reply is ready."""
        self.filter, self.on_done = wanted, on_done
        self.size = size
        """The bytes of its message, for as long as it holds them."""
        self.source: Source = b""
        self.reply = pb.DetectStreamResponse(time_us=time_us, index=index)
        self.arrived = time.perf_counter()
        self.decoding = 0.0
        """Seconds that its video packet took."""
        self.is_done = False
        self.model: Model | None = None
        """The one that gave its result."""
        self.failure: Exception | None = None
        """What ends its call, in place of a reply."""
