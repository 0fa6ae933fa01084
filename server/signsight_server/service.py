"""The protocol's calls."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NoReturn, TypeAlias

import grpc

from signsight_core.errors import SettingError
from signsight_core.media.pictures import MAX_PIXELS, MAX_SIDE
from signsight_core.media.video_format import MAX_VIDEO_PIXELS
from signsight_drives.resume import TokenError
from signsight_models.detector import Detector
from signsight_proto import ACCEPTED_HEADER, FRAME_TRAILER, LATER_TRAILER, RESUME_TRAILER
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.budget import Budget, NoRoom
from signsight_server.cameras.messages import cameras_reply
from signsight_server.cameras.watch import OnPassed, Watch
from signsight_server.intake import Inbox, Intake, Request
from signsight_server.job import Job
from signsight_server.messages import Source, to_source
from signsight_server.model import Filter
from signsight_server.monitoring.metrics import Metrics, Refusal
from signsight_server.settings import Settings
from signsight_server.stream import CallAgain, Detecting, Dialogue, Stream
from signsight_server.workers import Workers

_Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

_ACCEPTED, _LATER = ((ACCEPTED_HEADER, "1"),), ((LATER_TRAILER, "1"),)
_STATUS = {
    pb.ERROR_CODE_BAD_FRAME: grpc.StatusCode.INVALID_ARGUMENT,
    pb.ERROR_CODE_TOO_LARGE: grpc.StatusCode.RESOURCE_EXHAUSTED,
    pb.ERROR_CODE_INTERNAL: grpc.StatusCode.INTERNAL,
}


class Busy(Exception):
    """As many calls are open as may be."""


class DetectionService:
    def __init__(
        self, workers: Workers, metrics: Metrics, settings: Settings, budget: Budget
    ) -> None:
        self._workers, self._metrics, self._settings = workers, metrics, settings
        self.intake = Intake(budget)
        self.on_passed: OnPassed | None = None
        """Takes the signs that cameras pass, before their clients hear of them."""
        self._streams: set[Stream] = set()
        self._calls = 0
        """Streams, with those that have yet to send their settings."""
        self._pictures = 0
        metrics.streams.set_function(lambda: self._calls)
        metrics.max_streams.set(settings.max_streams)

    def handler(self) -> grpc.GenericRpcHandler:
        """Unlike the generated one, it leaves frames unread until there is memory for them.

        For that, `Detect` takes its one request as a stream, which is the same on the wire.
        """
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Detect": grpc.stream_unary_rpc_method_handler(
                self._detect, response_serializer=pb.DetectResponse.SerializeToString
            ),
            "DetectStream": grpc.stream_stream_rpc_method_handler(
                partial(self._stream_call, self._detect_stream),
                response_serializer=pb.DetectStreamResponse.SerializeToString,
            ),
            "WatchCamera": grpc.stream_stream_rpc_method_handler(
                partial(self._stream_call, self._watch_camera),
                response_serializer=pb.WatchCameraResponse.SerializeToString,
            ),
            "ListCameras": grpc.unary_unary_rpc_method_handler(
                self._list_cameras, response_serializer=pb.ListCamerasResponse.SerializeToString
            ),
            "DescribeModel": grpc.unary_unary_rpc_method_handler(
                self._describe, response_serializer=pb.DescribeModelResponse.SerializeToString
            ),
        }
        name = pb.DESCRIPTOR.services_by_name["DetectionService"].full_name
        return grpc.method_handlers_generic_handler(name, methods)

    def use(self, detector: Detector) -> None:
        """Serve another model, to the open streams too."""
        self._metrics.describe(detector)
        self._workers.use(detector)

    def hand_over_streams(self) -> None:
        for stream in self._streams:
            stream.hand_over()

    @asynccontextmanager
    async def picture_call(self, context: object = None) -> AsyncIterator[Inbox]:
        """Admits a call for one picture, over gRPC or HTTP. Raises Busy or NoRoom."""
        if self._pictures >= self._settings.max_streams:
            raise Busy("the server has too many pictures waiting")
        self._pictures += 1
        try:
            async with self.intake.open(context) as inbox:
                yield inbox
        finally:
            self._pictures -= 1

    async def examine(self, asked: pb.Filter, source: Source, size: int) -> pb.DetectStreamResponse:
        """The reply to a `picture_call`'s picture. Raises SettingError or NoRoom."""
        wanted, answered = Filter(asked, self._workers.model), asyncio.Event()
        job = Job(wanted, lambda _: answered.set(), size)
        job.source = source
        self._workers.submit(job, job)
        try:
            await answered.wait()
        finally:
            self._workers.abandon(job)
        if job.failure:
            raise job.failure
        if job.model:
            wanted.check(job.model)
        return job.reply

    async def list_cameras(self) -> pb.ListCamerasResponse:
        """Those of all the server's processes."""
        return cameras_reply(await self._metrics.cameras.everywhere())

    async def _list_cameras(self, _request: bytes, _context: _Context) -> pb.ListCamerasResponse:
        return await self.list_cameras()

    async def _detect(self, _requests: object, context: _Context) -> pb.DetectResponse:
        try:
            async with self.picture_call(context) as inbox:
                await context.send_initial_metadata(_ACCEPTED)
                reply = await self._answer_picture(inbox)
        except Busy as error:
            await self._refuse(context, str(error))
        except (SettingError, CallAgain, NoRoom) as error:
            await self._end(context, error)
        if reply.HasField("error"):
            context.set_trailing_metadata(((FRAME_TRAILER, "1"),))
            await context.abort(_STATUS[reply.error.code], reply.error.message)
        return pb.DetectResponse(result=reply.result)

    async def _stream_call(
        self,
        serve: Callable[[Inbox, _Context], Awaitable[None]],
        _requests: object,
        context: _Context,
    ) -> None:
        if self._calls >= (limit := self._settings.max_streams):
            await self._refuse(context, f"the server is at its limit of {limit} streams")
        self._calls += 1
        try:
            try:
                async with self.intake.open(context) as inbox:
                    await serve(inbox, context)
            finally:
                self._calls -= 1  # first: a client that has stopped reading holds up the ending
        except (SettingError, CallAgain, NoRoom) as error:
            await self._end(context, error)

    async def _describe(self, _request: bytes, _context: _Context) -> pb.DescribeModelResponse:
        budget = self.intake.budget
        description = pb.DescribeModelResponse(
            limits=pb.Limits(
                max_message_bytes=budget.max_message,
                max_pixels=MAX_PIXELS,
                max_side=MAX_SIDE,
                max_streams=self._settings.max_streams,
                max_video_pixels=MAX_VIDEO_PIXELS,
                max_queue_bytes=budget.queue_bytes,
                max_idle_seconds=self._settings.idle_seconds,
            )
        )
        description.MergeFrom(self._workers.model.description)
        return description

    async def _answer_picture(self, inbox: Inbox) -> pb.DetectStreamResponse:
        inbox.expect_frames()
        if (message := await self._first_message(inbox, pb.DetectRequest)) is None:
            raise SettingError("the call has no request")
        request, size = message
        asked, source = pb.Filter(), to_source(request.frame)
        asked.CopyFrom(request.filter)
        del message, request  # or they would stay beside the job's copy
        return await self.examine(asked, source, size)

    async def _detect_stream(self, inbox: Inbox, context: _Context) -> None:
        if first := await self._opening(inbox, pb.DetectStreamRequest):
            await self._run_stream(Detecting(first.settings, context), inbox, context)

    async def _watch_camera(self, inbox: Inbox, context: _Context) -> None:
        if first := await self._opening(inbox, pb.WatchCameraRequest):
            watch = Watch(first.settings, self._workers.model, context, self.on_passed)
            with self._metrics.cameras.call(watch.name) as watch.contact:
                await self._run_stream(watch, inbox, context)

    async def _opening(self, inbox: Inbox, kind: type[Request]) -> Request | None:
        """A stream's first message, unless it has none."""
        if (message := await self._first_message(inbox, kind)) is None:
            return None
        first, size = message
        inbox.release(size)
        if not first.HasField("settings"):
            raise SettingError("a stream's first message must hold its settings")
        return first

    async def _run_stream(self, dialogue: Dialogue, inbox: Inbox, context: _Context) -> None:
        wanted = Filter(dialogue.stream_settings.filter, self._workers.model)
        await context.send_initial_metadata(_ACCEPTED)
        stream = Stream(dialogue, wanted, workers=self._workers, intake=self.intake, inbox=inbox)
        moving = None
        if age := self._settings.stream_seconds:
            # Spread, so that cameras that came together do not all move together.
            seconds = age * random.uniform(0.75, 1.25)
            moving = asyncio.get_running_loop().call_later(seconds, stream.hand_over)
        self._streams.add(stream)
        try:
            await stream.run(self._settings.idle_seconds)
        finally:
            self._streams.remove(stream)
            if moving:
                moving.cancel()

    async def _first_message(self, inbox: Inbox, kind: type[Request]) -> tuple[Request, int] | None:
        idle = self._settings.idle_seconds
        try:
            async with asyncio.timeout(idle):
                return await inbox.read(kind)
        except TimeoutError:
            raise CallAgain(f"no message came in {idle:g} s") from None

    async def _end(self, context: _Context, error: Exception) -> NoReturn:
        error.__traceback__ = None  # it would keep the call's frames alive in a cycle
        if isinstance(error, NoRoom):
            context.set_trailing_metadata(_LATER)
            await self._refuse(context, str(error), "memory")
        if isinstance(error, CallAgain):
            context.set_trailing_metadata(_LATER)
            await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
        if isinstance(error, TokenError):
            context.set_trailing_metadata(((RESUME_TRAILER, "1"),))
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))

    async def _refuse(self, context: _Context, cause: str, reason: Refusal = "busy") -> NoReturn:
        self._metrics.refuse(reason)
        await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, cause)
