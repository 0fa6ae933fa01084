"""The connection to a server."""

import asyncio
import threading
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Generator,
    Iterable,
    Iterator,
)
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self, TypeAlias

import grpc

from signsight_client import wire
from signsight_client.frames import Frame, FrameResult, ModelInfo
from signsight_client.ledger import Ledger
from signsight_models.detection import Detection, PictureLike
from signsight_models.errors import FrameError
from signsight_proto import ACCEPTED_HEADER, CHANNEL_OPTIONS
from signsight_proto.v1 import detection_pb2 as pb
from signsight_proto.v1.detection_pb2_grpc import DetectionServiceStub

Item: TypeAlias = Frame | PictureLike

_LOOPBACK = ("localhost:", "127.", "[::1]:")
_OPTIONS = (
    *CHANNEL_OPTIONS,
    ("grpc.initial_reconnect_backoff_ms", 100),  # a server that is starting is found at once
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.service_config_disable_resolution", 1),
)


class Client:
    """Sends frames to a SignSight server. Each call has an asyncio twin, ending in `_async`."""

    def __init__(
        self, address: str = "localhost:50051", *, in_flight: int = 16, timeout: float = 10
    ) -> None:
        """Keeps up to `in_flight` frames unanswered, and waits `timeout` s for a server."""
        self._address, self._in_flight, self._timeout = address, in_flight, timeout
        is_local = address.startswith(_LOOPBACK)
        # Pixels go raw within a machine. Across a network, JPEG is a twentieth of the bytes.
        self._compress = not is_local
        self._options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not is_local))]
        self._channel = grpc.insecure_channel(address, self._options)
        self._stub = DetectionServiceStub(self._channel)

    def describe(self) -> ModelInfo:
        with self._plain_errors():
            return wire.to_model_info(self._ask_about_model(self._stub))

    async def describe_async(self) -> ModelInfo:
        with self._plain_errors():
            return wire.to_model_info(await self._ask_about_model(self._async_stub))

    def detect(
        self,
        picture: PictureLike,
        *,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
    ) -> list[Detection]:
        """The signs in one picture, best first. Raises FrameError if it cannot be read."""
        (result,) = self.stream([picture], min_score=min_score, signs=signs, crops=crops)
        return _detections_or_raise(result)

    async def detect_async(
        self,
        picture: PictureLike,
        *,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
    ) -> list[Detection]:
        results = self.stream_async([picture], min_score=min_score, signs=signs, crops=crops)
        (result,) = [result async for result in results]
        return _detections_or_raise(result)

    def stream(
        self,
        frames: Iterable[Item],
        *,
        live: bool = False,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
        answer_after: float | None = None,
    ) -> Generator[FrameResult, None, None]:
        """One result for each frame, in order. `frames` is read on another thread.

        With `live`, a busy server skips to the newest frame. Without, it slows `frames` down.
        """
        settings = wire.settings_message(live, min_score, signs, crops, answer_after)
        ledger, room = Ledger(compress=self._compress), threading.Semaphore(self._in_flight)

        def requests() -> Iterator[pb.DetectStreamRequest]:
            yield settings
            try:
                for item in frames:
                    yield ledger.request(item)
                    room.acquire()
            except Exception as error:
                ledger.failure = error

        self.describe()  # bounds the wait for a server, which an endless call cannot
        room.acquire()
        call = self._stub.DetectStream(requests())
        try:
            with self._plain_errors():
                for reply in call:
                    room.release()
                    yield ledger.result(reply)
        finally:
            call.cancel()
            room.release()
        ledger.close()

    async def stream_async(
        self,
        frames: Iterable[Item] | AsyncIterable[Item],
        *,
        live: bool = False,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
        answer_after: float | None = None,
    ) -> AsyncGenerator[FrameResult, None]:
        settings = wire.settings_message(live, min_score, signs, crops, answer_after)
        ledger, room = Ledger(compress=self._compress), asyncio.Semaphore(self._in_flight)

        async def requests() -> AsyncIterator[pb.DetectStreamRequest]:
            yield settings
            # grpc.aio replaces a refusal with "internal error" if a write crosses it.
            if ACCEPTED_HEADER not in await call.initial_metadata():
                await call.code()
                return
            try:
                async for item in _off_the_loop(frames):
                    is_ready = isinstance(item.picture if isinstance(item, Frame) else item, bytes)
                    yield (
                        ledger.request(item)
                        if is_ready
                        else await asyncio.to_thread(ledger.request, item)
                    )
                    await room.acquire()
            except Exception as error:
                ledger.failure = error

        await self.describe_async()
        await room.acquire()
        call = self._async_stub.DetectStream(requests())
        try:
            with self._plain_errors():
                async for reply in call:
                    room.release()
                    yield ledger.result(reply)
        finally:
            call.cancel()
        ledger.close()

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
    def _async_channel(self) -> grpc.aio.Channel:
        """Made on first use, because it belongs to the event loop that is running then."""
        return grpc.aio.insecure_channel(self._address, self._options)

    @cached_property
    def _async_stub(self) -> Any:
        return DetectionServiceStub(self._async_channel)

    def _ask_about_model(self, stub: Any) -> Any:
        request = pb.DescribeModelRequest()
        return stub.DescribeModel(request, timeout=self._timeout, wait_for_ready=True)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise wire.to_error(error, self._address) from error


def _detections_or_raise(result: FrameResult) -> list[Detection]:
    if result.error:
        source = result.frame.source
        raise FrameError(f"{source}: {result.error}" if source else result.error)
    return list(result.detections)


async def _off_the_loop(frames: Iterable[Item] | AsyncIterable[Item]) -> AsyncIterator[Item]:
    """A plain iterable may block, as a video decoder does, so it is read on a thread."""
    if isinstance(frames, AsyncIterable):
        async for item in frames:
            yield item
    else:
        items = iter(frames)
        while (read := await asyncio.to_thread(next, items, None)) is not None:
            yield read
