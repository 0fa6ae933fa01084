"""The threads that decode and examine frames, off the event loop."""

import asyncio
import logging
import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from signsight_models.detector import Detector, Examination
from signsight_models.selection import Selection
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.batcher import Batcher
from signsight_server.messages import InternalFrameError, to_source, write_outcome
from signsight_server.metrics import Metrics

log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Job:
    frame: pb.Frame | None
    """Let go once it is answered, since the reply may wait long for a slow reader."""
    selection: Selection
    reply: pb.DetectStreamResponse
    answered: asyncio.Future[None]
    arrived: float = field(default_factory=time.perf_counter)

    @classmethod
    def of(cls, frame: pb.Frame, selection: Selection, index: int = 0) -> "Job":
        reply = pb.DetectStreamResponse(time_us=frame.time_us, index=index)
        return cls(frame, selection, reply, asyncio.get_running_loop().create_future())

    def finish(self) -> None:
        self.frame = None
        if not self.answered.done():  # it is cancelled if the client has gone
            self.answered.set_result(None)


class Workers:
    def __init__(self, detector: Detector, metrics: Metrics, count: int, max_batch: int) -> None:
        self._detector, self._metrics, self._count = detector, metrics, count
        self._batcher: Batcher[Job] = Batcher(count, max_batch)
        self._threads: list[threading.Thread] = []
        self._loop = asyncio.get_running_loop()
        self.appetite = 2 * count * max_batch
        """How many frames one stream needs in hand to keep every worker busy."""
        metrics.queue_depth.set_function(lambda: self._batcher.waiting)

    async def start(self, *, warm: bool) -> None:
        ready = [self._loop.create_future() for _ in range(self._count)]
        for number, signal in enumerate(ready):
            name = f"signsight-worker-{number}"
            thread = threading.Thread(
                target=self._work, args=(number, signal, warm), name=name, daemon=True
            )
            self._threads.append(thread)
            thread.start()
        await asyncio.gather(*ready)

    async def stop(self) -> None:
        self._batcher.close()
        for thread in self._threads:
            await asyncio.to_thread(thread.join)

    def submit(self, stream: Hashable, job: Job, *, live: bool = False) -> None:
        for superseded in self._batcher.put(stream, job, replace=live):
            self.skip(superseded, pb.SKIP_REASON_SUPERSEDED)

    def skip(self, job: Job, reason: "pb.SkipReason.ValueType") -> None:
        job.reply.skipped = reason
        self._metrics.count("skipped")
        job.finish()

    def abandon(self, stream: Hashable) -> None:
        """Forget the frames of a call that has ended."""
        self._metrics.count("abandoned", len(self._batcher.drop(stream)))

    def _work(self, number: int, ready: asyncio.Future[None], warm: bool) -> None:
        try:
            if warm:
                self._detector.warm_up(number, self._count)
        except Exception as error:
            self._loop.call_soon_threadsafe(ready.set_exception, error)
            return
        self._loop.call_soon_threadsafe(ready.set_result, None)
        while batch := self._batcher.take():
            self._answer(batch)

    def _answer(self, batch: list[Job]) -> None:
        started = time.perf_counter()
        try:
            sources = [to_source(job.frame) for job in batch if job.frame is not None]
            examined = self._detector.examine(sources, [job.selection for job in batch])
        except Exception:
            if len(batch) > 1:  # find the frame at fault, and spare the others
                for job in batch:
                    self._answer([job])
                return
            log.exception("A frame could not be examined")
            examined = Examination([InternalFrameError("the server failed on this frame")], 0, 0, 0)
        waits = [started - job.arrived for job in batch]
        for job, outcome, wait in zip(batch, examined.outcomes, waits, strict=True):
            write_outcome(job.reply, outcome)
            if job.reply.HasField("result"):
                timings = job.reply.result.timings
                timings.queue_ms, timings.decode_ms = wait * 1e3, examined.decode * 1e3
                timings.find_ms, timings.read_ms = examined.find * 1e3, examined.read * 1e3
                timings.batch_size = len(batch)
        self._metrics.record(examined, waits)
        self._loop.call_soon_threadsafe(_finish_all, batch)


def _finish_all(batch: list[Job]) -> None:
    for job in batch:
        job.finish()
