"""The protocol's three calls."""

import asyncio
import random
from typing import Any, NoReturn, TypeAlias

import grpc

from signsight_core.errors import SettingError
from signsight_core.media.pictures import MAX_PIXELS, MAX_SIDE
from signsight_core.media.video_format import MAX_VIDEO_PIXELS
from signsight_models.detector import Detector
from signsight_proto import ACCEPTED_HEADER, MAX_MESSAGE_BYTES
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.job import Job
from signsight_server.messages import to_source
from signsight_server.model import Filter
from signsight_server.monitoring.metrics import Metrics
from signsight_server.settings import Settings
from signsight_server.stream import CallAgain, Stream
from signsight_server.workers import Workers

_Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

_STATUS = {
    pb.ERROR_CODE_BAD_FRAME: grpc.StatusCode.INVALID_ARGUMENT,
    pb.ERROR_CODE_TOO_LARGE: grpc.StatusCode.RESOURCE_EXHAUSTED,
    pb.ERROR_CODE_INTERNAL: grpc.StatusCode.INTERNAL,
}


class DetectionService:
    def __init__(self, workers: Workers, metrics: Metrics, settings: Settings) -> None:
        self._workers, self._metrics, self._settings = workers, metrics, settings
        self._queue_bytes = settings.max_queue_bytes
        self._streams: set[Stream] = set()
        self._calls = 0
        """Streams, with those that have yet to send their settings."""
        self._pictures = self._picture_bytes = 0
        metrics.streams.set_function(lambda: self._calls)
        metrics.max_streams.set(settings.max_streams)

    def use(self, detector: Detector) -> None:
        """Serve another model, to the open streams too."""
        self._metrics.describe(detector)
        self._workers.use(detector)

    def hand_over_streams(self) -> None:
        for stream in self._streams:
            stream.hand_over()

    async def Detect(self, request: pb.DetectRequest, context: _Context) -> pb.DetectResponse:
        if self._pictures >= self._settings.max_streams or self._picture_bytes > self._queue_bytes:
            await self._refuse(context, "the server has too many pictures waiting")
        try:
            wanted = Filter(request.filter, self._workers.model)
        except SettingError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        job = Job(to_source(request.frame), wanted)
        self._pictures += 1
        self._picture_bytes += job.size
        self._workers.submit(job, job)
        try:
            await job.answered
            if job.model:
                wanted.check(job.model)
        except SettingError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        finally:
            self._workers.abandon(job)
            self._pictures -= 1
            self._picture_bytes -= job.size
        if job.reply.HasField("error"):
            await context.abort(_STATUS[job.reply.error.code], job.reply.error.message)
        return pb.DetectResponse(result=job.reply.result)

    async def DetectStream(self, _requests: object, context: _Context) -> None:
        if self._calls >= (limit := self._settings.max_streams):
            await self._refuse(context, f"the server is at its limit of {limit} streams")
        self._calls += 1
        try:
            await self._run_stream(context)
            return
        except SettingError as error:
            ending = grpc.StatusCode.INVALID_ARGUMENT, str(error)
        except CallAgain as error:
            ending = grpc.StatusCode.UNAVAILABLE, str(error)
        finally:
            self._calls -= 1  # first, since a client that has stopped reading holds up the ending
        await context.abort(*ending)

    async def DescribeModel(
        self, _request: pb.DescribeModelRequest, _context: _Context
    ) -> pb.DescribeModelResponse:
        description = pb.DescribeModelResponse(
            limits=pb.Limits(
                max_message_bytes=MAX_MESSAGE_BYTES,
                max_pixels=MAX_PIXELS,
                max_side=MAX_SIDE,
                max_streams=self._settings.max_streams,
                max_video_pixels=MAX_VIDEO_PIXELS,
                max_queue_bytes=self._queue_bytes,
                max_idle_seconds=self._settings.idle_seconds,
            ),
        )
        description.MergeFrom(self._workers.model.description)
        return description

    async def _run_stream(self, context: _Context) -> None:
        idle, age = self._settings.idle_seconds, self._settings.stream_seconds
        try:
            first = await asyncio.wait_for(context.read(), idle)
        except TimeoutError:
            raise CallAgain(f"no settings came in {idle:g} s") from None
        if first is grpc.aio.EOF:
            return
        if not first.HasField("settings"):
            raise SettingError("a stream's first message must hold its settings")
        wanted = Filter(first.settings.filter, self._workers.model)
        await context.send_initial_metadata(((ACCEPTED_HEADER, "1"),))
        stream = Stream(first.settings, wanted, self._workers, context, self._share)
        # Spread, so that cameras that came together do not all move together.
        seconds = age and age * random.uniform(0.75, 1.25)
        moving = seconds and asyncio.get_running_loop().call_later(seconds, stream.hand_over)
        self._streams.add(stream)
        try:
            await stream.run(idle)
        finally:
            self._streams.remove(stream)
            if moving:
                moving.cancel()

    def _share(self) -> float:
        return self._queue_bytes / max(1, self._calls)

    async def _refuse(self, context: _Context, cause: str) -> NoReturn:
        self._metrics.refuse("busy")
        await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, cause)
