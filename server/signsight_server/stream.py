"""One camera's or file's stream: frames in, and replies out in the order of showing."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from grpc.aio import EOF

from signsight_core.errors import SettingError
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.job import Job
from signsight_server.messages import to_source
from signsight_server.model import Filter
from signsight_server.video.decoder import VideoDecoder
from signsight_server.video.feed import VideoFeed
from signsight_server.workers import Workers

# A live stream holds one waiting frame. Its window only bounds replies that nobody reads.
_LIVE_WINDOW = 256


class CallAgain(Exception):
    """The server has ended a stream that its client may carry on in a new call."""


class Stream:
    def __init__(
        self,
        settings: pb.StreamSettings,
        wanted: Filter,
        workers: Workers,
        context: Any,
        share: Callable[[], float],
    ) -> None:
        """`share` gives the bytes of frames that this stream may hold."""
        self._filter = wanted
        self._workers, self._context, self._share = workers, context, share
        self._live = settings.mode == pb.STREAM_MODE_LIVE
        self._resume = settings.answer_after_us if settings.HasField("answer_after_us") else None
        self._window = _LIVE_WINDOW if self._live else workers.window
        self._unanswered: asyncio.Queue[Job | None] = asyncio.Queue()
        self._received = self._held_bytes = 0
        self._turns = 0
        """How often it has joined the line for a worker since it last fell behind."""
        self._replied = asyncio.Event()
        self._last_reply = time.perf_counter()
        self._reading = asyncio.create_task(self._read())
        # Whatever ends the reading, the frames that came before are answered.
        self._reading.add_done_callback(lambda _: self._unanswered.put_nowait(None))

    async def run(self, idle_seconds: float) -> None:
        writing = asyncio.create_task(self._write())
        try:
            while not writing.done():
                left = self._last_reply + idle_seconds - time.perf_counter()
                if left <= 0:
                    raise CallAgain(f"the stream was idle for {idle_seconds:g} s")
                await asyncio.wait([writing], timeout=left)
            writing.result()
            if self._reading.cancelled():
                raise CallAgain("the server is handing this stream on")
            self._reading.result()
        finally:
            writing.cancel()
            self._reading.cancel()
            # Not at once, since its video's decoder may yet submit a frame.
            self._reading.add_done_callback(lambda _: self._workers.abandon(self))

    def hand_over(self) -> None:
        """Read no more, answer what is waiting, and have the client call again."""
        self._reading.cancel()

    async def _write(self) -> None:
        announced = None
        while job := await self._unanswered.get():
            await job.answered
            if job.model and job.model is not announced:
                self._filter.check(announced := job.model)
                job.reply.model.CopyFrom(announced.description)
            await self._context.write(job.reply)
            self._held_bytes -= job.size
            self._last_reply = time.perf_counter()
            self._replied.set()

    async def _read(self) -> None:
        while (frame := await self._next_frame()) is not None:
            if frame.HasField("packet"):
                await self._read_video(frame)
                return
            await self._submit(self._job(frame))
            del frame  # or the message would stay beside its job's copy

    async def _read_video(self, frame: pb.Frame | None) -> None:
        """From the first packet on, pictures take the decoder's road too, to keep their order."""
        threads = self._workers.video_threads[self._live]
        decoder = VideoDecoder(self._workers.detector.video_decoder(), live=self._live)
        try:
            async with VideoFeed(self._submit, threads, self._share, decoder) as feed:
                while frame is not None:
                    await feed.put(self._job(frame), frame)
                    frame = await self._next_frame()
        except* SettingError as errors:
            raise errors.exceptions[0] from None

    async def _next_frame(self) -> pb.Frame | None:
        request = await self._context.read()
        if request is EOF:
            return None
        if request.HasField("settings"):
            raise SettingError("only a stream's first message may hold settings")
        frame: pb.Frame = request.frame
        return frame

    def _job(self, frame: pb.Frame) -> Job:
        job = Job(to_source(frame), self._filter, frame.time_us, self._received)
        self._received += 1
        if self._resume is not None and frame.time_us <= self._resume:
            job.reply.skipped = pb.SKIP_REASON_BEFORE_RESUME
        return job

    async def _submit(self, job: Job) -> None:
        """Returns when there is room for another. Until then, flow control slows the sender."""
        if job.reply.skipped == pb.SKIP_REASON_BEHIND:
            # Nothing newer will replace the waiting frame, so it would grow stale. It stays only if
            # it is all that the stream would get before its next key frame.
            if self._turns > 1:
                self._workers.give_up(self)
            self._turns = 0
        if job.reply.skipped:
            self._workers.skip(job, job.reply.skipped)
        elif not self._workers.submit(self, job, live=self._live):
            self._turns += 1
        self._held_bytes += job.size
        self._unanswered.put_nowait(job)
        while self._unanswered.qsize() >= self._window or (
            not self._live and self._held_bytes > self._share()
        ):
            self._replied.clear()
            await self._replied.wait()
