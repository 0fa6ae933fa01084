"""One camera's or file's stream: frames in, and replies out in the order of showing."""

import asyncio
import time
from collections import deque
from typing import Any, Protocol

from signsight_core.errors import SettingError
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.intake import Inbox, Intake
from signsight_server.job import Job
from signsight_server.messages import to_source
from signsight_server.model import Filter
from signsight_server.video.feed import VideoFeed
from signsight_server.workers import Workers

_END = 2**64 - 1  # the index of the job that stands for a stream's end


class CallAgain(Exception):
    """The server has ended a stream that its client may carry on in a new call."""


class Dialogue(Protocol):
    """What a kind of call makes of its requests, and of its frames' replies."""

    @property
    def stream_settings(self) -> pb.StreamSettings: ...
    @property
    def request_type(self) -> type[Any]: ...

    def frame_in(self, request: Any) -> pb.Frame | None:
        """Takes each request after the first."""

    async def answer(self, job: Job) -> None:
        """Writes one frame's reply."""

    async def finish(self) -> None:
        """The client has closed its side, and every frame is answered."""


class Detecting:
    """The dialogue of `DetectStream`, which adds nothing."""

    request_type = pb.DetectStreamRequest

    def __init__(self, settings: pb.StreamSettings, context: Any) -> None:
        self.stream_settings, self._context = settings, context

    def frame_in(self, request: pb.DetectStreamRequest) -> pb.Frame:
        return request.frame

    async def answer(self, job: Job) -> None:
        await self._context.write(job.reply)

    async def finish(self) -> None:
        pass


class Stream:
    def __init__(
        self,
        dialogue: Dialogue,
        wanted: Filter,
        *,
        workers: Workers,
        intake: Intake,
        inbox: Inbox,
    ) -> None:
        self._dialogue, settings = dialogue, dialogue.stream_settings
        self._filter, self._has_crops = wanted, settings.filter.crops
        self._describes_model = settings.describe_model
        self._workers, self._intake, self._inbox = workers, intake, inbox
        self._loop = asyncio.get_running_loop()
        self._live = settings.mode == pb.STREAM_MODE_LIVE
        self._resume = settings.answer_after_us if settings.HasField("answer_after_us") else None
        self._window = workers.windows.unanswered(live=self._live, video=False)
        self._feed: VideoFeed | None = None
        self._order: deque[Job] = deque()
        """The jobs that are past any decoder, in the order of their replies."""
        self._received = self._replied = self._unsent_bytes = 0
        self._last_reply = time.perf_counter()
        self._news: asyncio.Future[None] | None = None
        """What the writer waits for."""
        self._room = asyncio.Event()
        self._failure: Exception | None = None
        """What ended the reading."""
        inbox.keeps_to_share = not self._live
        inbox.expect_frames()
        self._reading = asyncio.create_task(self._read())

    async def run(self, idle_seconds: float) -> None:
        writing = asyncio.create_task(self._write())
        try:
            while not writing.done():
                left = self._last_reply + idle_seconds - time.perf_counter()
                if left <= 0:
                    raise CallAgain(f"the stream was idle for {idle_seconds:g} s")
                await asyncio.wait([writing], timeout=left)
            writing.result()
        finally:
            writing.cancel()
            self._reading.cancel()
            # Without these cycles, all that the stream held is freed now, not at a collection.
            feed, self._feed, self._failure = self._feed, None, None
            self._order.clear()
            if feed:
                feed.close()
            else:
                self._workers.abandon(self)

    def hand_over(self) -> None:
        """Read no more, answer what is waiting, and have the client call again."""
        if self._reading.cancel():
            self.end(CallAgain("the server is handing this stream on"))

    def submit(self, job: Job) -> bool:
        """Whether it has joined the line for a worker, and taken no other frame's place."""
        self._order.append(job)
        if job.reply.skipped:
            if job.reply.skipped == pb.SKIP_REASON_BEHIND:
                self._workers.lose_frame(self)
            self._workers.skip(job, job.reply.skipped)
            return False
        return not self._workers.submit(self, job, live=self._live)

    def end(self, failure: Exception | None = None) -> None:
        """After the replies to the frames that have been submitted."""
        last = Job(self._filter, self._finished, size=0)
        last.failure, last.reply.index = failure or self._failure, _END
        self._order.append(last)
        self._workers.finish([last])

    def _finished(self, job: Job) -> None:
        if job.size:
            self._inbox.release(job.size)
        if self._feed:
            self._feed.finished(job)
        if self._has_crops:
            self._unsent_bytes += job.reply.ByteSize()
        if self._news and not self._news.done():
            self._news.set_result(None)

    async def _write(self) -> None:
        order, announced = self._order, None
        while True:
            while not (order and order[0].is_done):
                self._news = self._loop.create_future()
                await self._news
            job = order.popleft()
            if job.failure:
                raise job.failure
            if job.reply.index == _END:
                await self._dialogue.finish()
                return
            size = job.reply.ByteSize() if self._has_crops else 0
            if job.model and job.model is not announced:
                self._filter.check(announced := job.model)
                if self._describes_model:
                    job.reply.model.CopyFrom(announced.description)
            await self._dialogue.answer(job)
            self._replied += 1
            self._unsent_bytes -= size
            self._last_reply = time.perf_counter()
            self._room.set()

    async def _read(self) -> None:
        """Whatever ends the reading, the frames that came before are answered."""
        try:
            while message := await self._inbox.read(self._dialogue.request_type):
                self._take(*message)
                del message  # or it would stay beside its job's copy
                # Meanwhile flow control slows the sender.
                while (
                    self._received - self._replied >= self._window
                    or self._unsent_bytes > self._intake.share
                ):
                    self._room.clear()
                    await self._room.wait()
        except Exception as error:
            self._failure = error
        if self._feed:
            self._feed.put(None)
        else:
            self.end()

    def _take(self, request: Any, size: int) -> None:
        if request.HasField("settings"):
            raise SettingError("only a stream's first message may hold settings")
        if (frame := self._dialogue.frame_in(request)) is None:
            self._inbox.release(size)
            return
        job = Job(self._filter, self._finished, size, frame.time_us, self._received)
        self._received += 1
        if self._resume is not None and frame.time_us <= self._resume:
            job.reply.skipped = pb.SKIP_REASON_BEFORE_RESUME
        if frame.HasField("packet"):
            (self._feed or self._open_feed()).put(job, frame.packet)
            return
        job.source = to_source(frame)
        if self._feed:  # after the first packet, pictures go that way too, to keep their order
            self._feed.put(job)
        else:
            self.submit(job)

    def _open_feed(self) -> VideoFeed:
        self._window = self._workers.windows.unanswered(live=self._live, video=True)
        self._inbox.keeps_to_share = True
        self._feed = VideoFeed(self, self._workers, self._intake, self._inbox, live=self._live)
        return self._feed
