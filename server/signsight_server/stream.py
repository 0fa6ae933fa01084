"""One camera's or file's stream: frames in, and replies out in the same order."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from signsight_models.errors import SettingError
from signsight_models.selection import Selection
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.workers import Job, Workers

# A live stream holds one waiting frame. Its window only bounds replies that nobody reads.
_LIVE_WINDOW = 256


class Stream:
    def __init__(self, settings: pb.StreamSettings, selection: Selection, workers: Workers) -> None:
        self._selection, self._workers = selection, workers
        self._live = settings.mode == pb.STREAM_MODE_LIVE
        self._resume = settings.answer_after_us if settings.HasField("answer_after_us") else None
        # Reading stops while this is full, and gRPC's flow control then slows the sender.
        self._unanswered: asyncio.Queue[Job | None] = asyncio.Queue(
            _LIVE_WINDOW if self._live else workers.appetite
        )

    async def run(
        self,
        requests: AsyncIterator[pb.DetectStreamRequest],
        write: Callable[[pb.DetectStreamResponse], Awaitable[None]],
    ) -> None:
        reading = asyncio.create_task(self._read(requests))
        try:
            while job := await self._unanswered.get():
                await job.answered
                await write(job.reply)
            await reading
        finally:
            reading.cancel()
            self._workers.abandon(self)

    async def _read(self, requests: AsyncIterator[pb.DetectStreamRequest]) -> None:
        try:
            await self._submit_all(requests)
        except Exception:
            await self._unanswered.put(None)  # answer what came before, then fail
            raise
        await self._unanswered.put(None)

    async def _submit_all(self, requests: AsyncIterator[pb.DetectStreamRequest]) -> None:
        index = 0
        async for request in requests:
            if request.HasField("settings"):
                raise SettingError("only a stream's first message may hold settings")
            job = Job.of(request.frame, self._selection, index)
            index += 1
            if self._resume is not None and request.frame.time_us <= self._resume:
                self._workers.skip(job, pb.SKIP_REASON_BEFORE_RESUME)
            else:
                self._workers.submit(self, job, live=self._live)
            await self._unanswered.put(job)
