"""The connection to a server."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Generator, Iterable
from contextlib import aclosing, closing
from functools import cached_property
from itertools import chain
from queue import SimpleQueue
from typing import Any, Self

import grpc

from signsight_client.connection import wire
from signsight_client.connection.feeders import AsyncFeeder, Feeder, Item
from signsight_client.connection.link import Link, Tls
from signsight_client.connection.pending import Call, PendingFrames
from signsight_client.connection.retry import RetryPolicy, is_loss
from signsight_client.connection.single import SinglePicture
from signsight_core.detection import Detection, PictureLike
from signsight_core.frames import FrameResult, ModelInfo
from signsight_drives.clips import Clip
from signsight_drives.events import SignEvent
from signsight_drives.watcher import SignWatcher
from signsight_proto import ACCEPTED_HEADER
from signsight_proto.v1 import detection_pb2 as pb
from signsight_proto.v1.detection_pb2_grpc import DetectionServiceStub


class Client:
    """Sends frames to a SignSight server. Each call has an asyncio twin, ending in `_async`."""

    def __init__(
        self,
        address: str = "localhost:50051",
        *,
        in_flight: int = 16,
        timeout: float = 10,
        reconnect: float = 60,
        token: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        """Keeps up to `in_flight` frames unanswered.

        Waits `timeout` s for a server at first, and `reconnect` s for one that a stream has lost.
        """
        self._in_flight, self._timeout, self._reconnect = in_flight, timeout, reconnect
        self._link = Link(address, token, tls)
        # Pixels go raw within a machine. Across a network, JPEG is a twentieth of the bytes.
        self._compress = not self._link.is_local
        self._channel = self._link.channel(grpc)
        self._stub: Any = DetectionServiceStub(self._channel)

    def describe(self) -> ModelInfo:
        return wire.to_model_info(self._reach(self._retry_policy()))

    async def describe_async(self) -> ModelInfo:
        return wire.to_model_info(await self._reach_async(self._retry_policy()))

    def detect(
        self,
        picture: PictureLike,
        *,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
    ) -> list[Detection]:
        """The signs in one picture, best first. Raises FrameError if it cannot be read."""
        wanted = wire.filter_message(min_score, signs, crops)
        single = SinglePicture(picture, wanted, self._retry_policy())
        while True:
            model = self._reach(single.retries)
            limit = model.limits.max_message_bytes
            request = single.request(compress=self._compress, limit=limit)
            try:
                reply = self._stub.Detect(request, metadata=self._link.headers)
                return list(wire.to_detections(reply.result, list(model.labels)))
            except grpc.RpcError as error:
                time.sleep(single.pause_after(error))

    async def detect_async(
        self,
        picture: PictureLike,
        *,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
    ) -> list[Detection]:
        wanted = wire.filter_message(min_score, signs, crops)
        single = SinglePicture(picture, wanted, self._retry_policy())
        while True:
            model = await self._reach_async(single.retries)
            limit = model.limits.max_message_bytes
            request = await asyncio.to_thread(single.request, compress=self._compress, limit=limit)
            try:
                reply = await self._async_stub.Detect(request, metadata=self._link.headers)
                return list(wire.to_detections(reply.result, list(model.labels)))
            except grpc.RpcError as error:
                await asyncio.sleep(single.pause_after(error))

    def stream(
        self,
        frames: Iterable[Item],
        *,
        live: bool = False,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
        score_share: float = 1,
        visibility: bool = False,
        answer_after: float | None = None,
    ) -> Generator[FrameResult, None, None]:
        """One result for each frame, in the order of showing, even if servers come and go.

        `frames` is read on another thread. With `live`, a busy server skips to the newest frame.
        Without, it slows `frames` down. `score_share` lowers the threshold to that share of itself.
        With `visibility`, results carry what a SignWatcher judges the camera's health by.
        """
        wanted = wire.filter_message(min_score, signs, crops, score_share, visibility=visibility)
        settings = wire.settings_message(wanted, live=live, answer_after=answer_after)
        pending, retries = self._pending(), self._retry_policy()
        feeder = Feeder(frames, pending)
        with feeder.feeding():
            while True:
                pending.message_limit = self._reach(retries).limits.max_message_bytes
                call, news, failure = pending.begin(), SimpleQueue[None](), None
                requests = chain([settings], feeder.requests(call, news))
                replies = self._stub.DetectStream(requests, metadata=self._link.headers)
                try:
                    for reply in replies:
                        result = call.result(reply)
                        if news.empty():
                            news.put(None)
                        if result:
                            yield result
                except grpc.RpcError as error:
                    failure = error
                finally:
                    replies.cancel()
                    call.is_over = True
                    news.put(None)
                if (pause := self._after(call, failure, pending, retries)) is None:
                    return
                time.sleep(pause)

    async def stream_async(
        self,
        frames: Iterable[Item] | AsyncIterable[Item],
        *,
        live: bool = False,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
        score_share: float = 1,
        visibility: bool = False,
        answer_after: float | None = None,
    ) -> AsyncGenerator[FrameResult, None]:
        wanted = wire.filter_message(min_score, signs, crops, score_share, visibility=visibility)
        settings = wire.settings_message(wanted, live=live, answer_after=answer_after)
        pending, retries = self._pending(), self._retry_policy()

        async def requests(call: Call) -> AsyncIterator[pb.DetectStreamRequest]:
            yield settings
            # grpc.aio replaces a refusal with "internal error" if a write crosses it.
            if ACCEPTED_HEADER not in await replies.initial_metadata():
                await replies.code()
                return
            async for request in feeder.requests(call):
                yield request

        async def reach() -> None:
            pending.message_limit = (await self._reach_async(retries)).limits.max_message_bytes

        await reach()
        feeder = AsyncFeeder(frames, pending)
        try:
            while True:
                call, failure = pending.begin(), None
                replies = self._async_stub.DetectStream(requests(call), metadata=self._link.headers)
                try:
                    async for reply in replies:
                        result = call.result(reply)
                        feeder.on_reply(call)
                        if result:
                            yield result
                except grpc.RpcError as error:
                    failure = error
                finally:
                    replies.cancel()
                if (pause := self._after(call, failure, pending, retries)) is None:
                    return
                await asyncio.sleep(pause)
                await reach()
        finally:
            feeder.task.cancel()

    def events(
        self,
        frames: Iterable[Item],
        *,
        live: bool = False,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        clips: Iterable[Clip] = (),
    ) -> Generator[SignEvent, None, None]:
        """Each physical sign, with its crop: once when it is confirmed, and again when passed.

        `frames` need their times. `clips` give their sources a camera's name, a clock and a route.
        """
        watcher = SignWatcher(self.describe(), min_score=min_score, signs=signs, clips=clips)
        with closing(self.stream(frames, live=live, crops=True, **watcher.wanted)) as results:
            yield from watcher.events(results)

    async def events_async(
        self,
        frames: Iterable[Item] | AsyncIterable[Item],
        *,
        live: bool = False,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        clips: Iterable[Clip] = (),
    ) -> AsyncGenerator[SignEvent, None]:
        model = await self.describe_async()
        watcher = SignWatcher(model, min_score=min_score, signs=signs, clips=clips)
        results = self.stream_async(frames, live=live, crops=True, **watcher.wanted)
        async with aclosing(results):
            async for event in watcher.events_async(results):
                yield event

    def close(self) -> None:
        self._channel.close()

    async def close_async(self) -> None:
        self.close()
        await self._async_channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()

    @cached_property
    def _async_channel(self) -> Any:
        """Made on first use, because it belongs to the event loop that is running then."""
        return self._link.channel(grpc.aio)

    @cached_property
    def _async_stub(self) -> Any:
        return DetectionServiceStub(self._async_channel)

    def _pending(self) -> PendingFrames:
        return PendingFrames(self._in_flight, compress=self._compress)

    def _retry_policy(self) -> RetryPolicy:
        return RetryPolicy(self._link.address, self._timeout)

    def _after(
        self,
        call: Call,
        failure: grpc.RpcError | None,
        pending: PendingFrames,
        retries: RetryPolicy,
    ) -> float | None:
        """How long to wait before the next call, or None if the stream is done."""
        if failure is None and pending.has_ended and not pending.waiting:
            if pending.failure:
                raise pending.failure
            return None
        was_idle = failure and failure.code() == grpc.StatusCode.UNAVAILABLE and not pending.waiting
        was_working = failure and is_loss(failure) and pending.blame(call)
        if call.has_answered or was_idle or was_working:
            retries.renew(self._reconnect)
        return retries.pause_after(failure)

    def _reach(self, retries: RetryPolicy) -> Any:
        """Bounds the wait for a server, which an endless call cannot."""
        while True:
            try:
                return self._ask_about_model(self._stub)
            except grpc.RpcError as error:
                time.sleep(retries.pause_after(error))

    async def _reach_async(self, retries: RetryPolicy) -> Any:
        while True:
            try:
                return await self._ask_about_model(self._async_stub)
            except grpc.RpcError as error:
                await asyncio.sleep(retries.pause_after(error))

    def _ask_about_model(self, stub: Any) -> Any:
        request = pb.DescribeModelRequest()
        return stub.DescribeModel(request, timeout=self._timeout, metadata=self._link.headers)
