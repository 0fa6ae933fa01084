"""Read a stream's source once, however many calls it takes to have its frames answered."""

import asyncio
import threading
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from queue import SimpleQueue
from typing import TypeAlias

from signsight_client.connection.pending import Call, PendingFrames
from signsight_core.detection import PictureLike
from signsight_core.exiting import stopped_at_exit
from signsight_core.frames import Frame
from signsight_core.media.packets import Packet
from signsight_proto.v1 import detection_pb2 as pb

Item: TypeAlias = Frame | PictureLike

_STOPPING_SECONDS = 1  # a source may wait for ever for its next frame


class Feeder:
    """gRPC's own sending thread reads the source, which spares each frame a hop."""

    def __init__(self, frames: Iterable[Item], pending: PendingFrames) -> None:
        self._frames, self._pending = iter(frames), pending
        self._reading = threading.Lock()  # a lost call's thread may still be waiting for a frame

    @contextmanager
    def feeding(self) -> Iterator[None]:
        """Afterwards no thread is in the source, which the caller may close, unless it is stuck."""
        with stopped_at_exit(self._stop):
            try:
                yield
            finally:
                self._stop()

    def requests(self, call: Call, news: SimpleQueue[None]) -> Iterator[pb.DetectStreamRequest]:
        """`news` must get something after each reply, and when the call is over."""
        pending = self._pending
        while True:
            yield from call.requests()
            while (pending.is_full or call.unsent) and not (call.is_over or call.can_send):
                news.get()
            with self._reading:
                if call.is_over or (pending.has_ended and not call.unsent):
                    return
                if not call.unsent:
                    self._read_one()

    def _stop(self) -> None:
        if self._pending.has_ended:
            return
        # A daemon thread that is still taking results must not think that it has had them all.
        self._pending.failure, self._pending.has_ended = SystemExit(), True
        if self._reading.acquire(timeout=_STOPPING_SECONDS):
            self._reading.release()

    def _read_one(self) -> None:
        try:
            self._pending.add(next(self._frames))
        except StopIteration:
            self._pending.has_ended = True
        except Exception as error:
            self._pending.failure, self._pending.has_ended = error, True


class AsyncFeeder:
    """A task of its own reads the source, since gRPC cancels a lost call's sender."""

    def __init__(
        self, frames: Iterable[Item] | AsyncIterable[Item], pending: PendingFrames
    ) -> None:
        self._pending = pending
        self._replied, self._added = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._read_all(frames))

    def on_reply(self, call: Call) -> None:
        self._replied.set()
        if call.can_send:
            self._added.set()

    async def requests(self, call: Call) -> AsyncIterator[pb.DetectStreamRequest]:
        while call.unsent or not self._pending.has_ended:
            if not call.can_send:
                self._added.clear()
                await self._added.wait()
            for request in call.requests():
                yield request

    async def _read_all(self, frames: Iterable[Item] | AsyncIterable[Item]) -> None:
        pending = self._pending
        try:
            async for item in _off_the_loop(frames):
                if isinstance(item.picture if isinstance(item, Frame) else item, bytes | Packet):
                    pending.add(item)
                else:  # there is a file to read, or pixels to copy
                    await asyncio.to_thread(pending.add, item)
                self._added.set()
                while pending.is_full:
                    self._replied.clear()
                    await self._replied.wait()
        except Exception as error:
            pending.failure = error
        pending.has_ended = True
        self._added.set()


async def _off_the_loop(frames: Iterable[Item] | AsyncIterable[Item]) -> AsyncIterator[Item]:
    """A plain iterable may block, as a video decoder does, so it is read on a thread."""
    if isinstance(frames, AsyncIterable):
        async for item in frames:
            yield item
    else:
        items = iter(frames)
        while read := await asyncio.to_thread(list, islice(items, 1)):
            yield read[0]
