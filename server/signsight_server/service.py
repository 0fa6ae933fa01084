"""The protocol's three calls."""

from collections.abc import AsyncIterator
from typing import Any, TypeAlias

import grpc

from signsight_models import VERSION
from signsight_models.decoding import MAX_PIXELS, MAX_SIDE
from signsight_models.detector import Detector
from signsight_models.errors import SettingError
from signsight_proto import ACCEPTED_HEADER, MAX_MESSAGE_BYTES
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.messages import to_selection
from signsight_server.metrics import Metrics
from signsight_server.settings import Settings
from signsight_server.stream import Stream
from signsight_server.workers import Job, Workers

_Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

_STATUS = {
    pb.ERROR_CODE_BAD_FRAME: grpc.StatusCode.INVALID_ARGUMENT,
    pb.ERROR_CODE_TOO_LARGE: grpc.StatusCode.RESOURCE_EXHAUSTED,
    pb.ERROR_CODE_INTERNAL: grpc.StatusCode.INTERNAL,
}


class DetectionService:
    def __init__(
        self, detector: Detector, workers: Workers, metrics: Metrics, settings: Settings
    ) -> None:
        self._detector, self._workers = detector, workers
        self._max_streams = settings.max_streams
        self._streams = 0
        metrics.streams.set_function(lambda: self._streams)

    async def Detect(self, request: pb.DetectRequest, context: _Context) -> pb.DetectResponse:
        try:
            job = Job.of(request.frame, to_selection(request.filter, self._detector.manifest))
        except SettingError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        self._workers.submit(job, job)
        try:
            await job.answered
        finally:
            self._workers.abandon(job)
        if job.reply.HasField("error"):
            await context.abort(_STATUS[job.reply.error.code], job.reply.error.message)
        return pb.DetectResponse(result=job.reply.result)

    async def DetectStream(
        self, requests: AsyncIterator[pb.DetectStreamRequest], context: _Context
    ) -> None:
        if self._streams >= self._max_streams:
            refusal = f"the server is at its limit of {self._max_streams} streams"
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, refusal)
        self._streams += 1
        try:
            requests = aiter(requests)
            if (first := await anext(requests, None)) is None:
                return
            if not first.HasField("settings"):
                raise SettingError("a stream's first message must hold its settings")
            selection = to_selection(first.settings.filter, self._detector.manifest)
            await context.send_initial_metadata(((ACCEPTED_HEADER, "1"),))
            stream = Stream(first.settings, selection, self._workers)
            await stream.run(requests, context.write)
        except SettingError as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        finally:
            self._streams -= 1

    async def DescribeModel(
        self, _request: pb.DescribeModelRequest, _context: _Context
    ) -> pb.DescribeModelResponse:
        manifest, engine = self._detector.manifest, self._detector.engine
        return pb.DescribeModelResponse(
            name=manifest.name,
            labels=manifest.labels,
            default_signs=manifest.default_signs,
            min_score=manifest.min_score,
            device=engine.device,
            runtime=engine.runtime,
            precision=engine.precision,
            limits=pb.Limits(
                max_message_bytes=MAX_MESSAGE_BYTES,
                max_pixels=MAX_PIXELS,
                max_side=MAX_SIDE,
                max_streams=self._max_streams,
            ),
            server_version=VERSION,
        )
