"""The threads that decode and examine frames, off the event loop."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import nullcontext

import numpy as np

from signsight_core.cores import usable_cores, yield_on_waking
from signsight_core.errors import FrameError
from signsight_core.media.pictures import decoding_bytes, encode_jpeg
from signsight_core.selection import Selection
from signsight_models.detector import BatchResult, Detector
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.batcher import Batcher
from signsight_server.budget import Budget, NoRoom
from signsight_server.job import Job
from signsight_server.messages import InternalFrameError, write_outcome
from signsight_server.model import Model
from signsight_server.monitoring.metrics import Metrics
from signsight_server.overload import Windows, cpu_batch
from signsight_server.settings import Settings
from signsight_server.video.threads import POLL_SECONDS, VideoThreads

log = logging.getLogger(__name__)

STUCK_SECONDS = 120.0
_MOST_BATCH_BYTES = 512 * 2**20  # or a batch of huge photos could take long enough to seem stuck


class Workers:
    def __init__(
        self, detector: Detector, metrics: Metrics, settings: Settings, budget: Budget
    ) -> None:
        self.use(detector)
        engine, cores = detector.engine, math.ceil(usable_cores() / settings.processes)
        count = settings.workers or min(engine.workers, cores)
        max_batch = settings.max_batch or engine.max_batch
        self._metrics, self._budget, self._count = metrics, budget, count
        self._batcher: Batcher[Job] = Batcher(count, max_batch)
        self._threads: list[threading.Thread] = []
        self._busy_since: list[float | None] = [None] * count
        self._loop = asyncio.get_running_loop()
        self._died = asyncio.Event()
        self._loop_thread = threading.get_ident()
        self.rank, self.is_next = self._batcher.turns.rank, self._batcher.is_next
        self.lose_frame = self._batcher.lose_frame
        self.windows = Windows(count, max_batch)
        self.video_threads = VideoThreads(cores, on_gpu=engine.device != "cpu")
        metrics.queue_depth.set_function(lambda: self._batcher.waiting)
        metrics.workers.set(count)

    def use(self, detector: Detector) -> None:
        """May be called at any time: each batch uses the detector that it finds."""
        self.detector, self.model = self._serving = detector, Model(detector)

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
        """It starts no thread: a private server may be stopped as the interpreter exits."""
        self._batcher.close()
        await self.video_threads.stop()
        for number, thread in enumerate(self._threads):
            while thread.is_alive() and not self._is_stuck(number):
                await asyncio.sleep(POLL_SECONDS)

    async def failure(self) -> str:
        """Returns only once a worker is lost, with the cause."""
        while not any(map(self._is_stuck, range(self._count))):
            try:
                await asyncio.wait_for(self._died.wait(), STUCK_SECONDS / 10)
            except TimeoutError:
                continue
            return "a worker thread died"
        return f"a worker thread has been stuck for {STUCK_SECONDS:g} s"

    def submit(self, stream: Hashable, job: Job, *, live: bool = False) -> bool:
        """Whether it has taken the place of a frame that was waiting."""
        for superseded in (replaced := self._batcher.put(stream, job, live=live)):
            self.skip(superseded, pb.SKIP_REASON_SUPERSEDED)
        return bool(replaced)

    def give_up(self, stream: Hashable) -> None:
        """Skip the waiting frame of a live stream that has fallen behind."""
        for job in self._batcher.drop(stream, has_ended=False):
            self.skip(job, pb.SKIP_REASON_BEHIND)

    def skip(self, job: Job, reason: "pb.SkipReason.ValueType") -> None:
        job.reply.skipped = reason
        is_lost = reason in (pb.SKIP_REASON_SUPERSEDED, pb.SKIP_REASON_BEHIND)
        self._metrics.count("skipped" if is_lost else "unwanted")
        self.finish([job])

    def finish(self, jobs: list[Job]) -> None:
        """Tells their calls, from any thread, that their replies are ready."""
        for job in jobs:
            job.source = b""  # the reply may wait long for a slow reader
        if threading.get_ident() == self._loop_thread:
            _tell_calls(jobs)
        else:
            self._loop.call_soon_threadsafe(_tell_calls, jobs)

    def abandon(self, stream: Hashable) -> None:
        """Forget the frames of a call that has ended."""
        for job in (dropped := self._batcher.drop(stream)):
            job.source = b""
        self._metrics.count("abandoned", len(dropped))

    def _is_stuck(self, number: int) -> bool:
        since = self._busy_since[number]
        return since is not None and time.perf_counter() - since > STUCK_SECONDS

    def _work(self, number: int, ready: asyncio.Future[None], warm: bool) -> None:
        if self.detector.engine.device == "cpu":
            yield_on_waking()
        try:
            if warm:
                self.detector.warm_up(number, self._count)
        except Exception as error:
            self._loop.call_soon_threadsafe(ready.set_exception, error)
            return
        self._loop.call_soon_threadsafe(ready.set_result, None)
        try:
            most, took = None, math.inf
            while batch := self._batcher.take(most):
                started = time.perf_counter()
                for part, size in self._affordable_parts(batch):
                    self._answer_on_loan(number, part, size)
                before, took = took, time.perf_counter() - started
                # One slow batch may be the very hiccup that a burst follows.
                self._batcher.burst = self.windows.burst(min(before, took))
                if self.detector.engine.device == "cpu":
                    most = cpu_batch(took / len(batch), self.video_threads.load)
        except BaseException:
            log.exception("A worker thread died")
            self._loop.call_soon_threadsafe(self._died.set)

    def _affordable_parts(self, batch: list[Job]) -> Iterator[tuple[list[Job], int]]:
        """Each with the bytes that it needs. A large picture goes alone."""
        part: list[Job] = []
        total, most = 0, min(self._budget.modest_loan, _MOST_BATCH_BYTES)
        for job in batch:
            size = self._needs(job) if job.size else 0  # a video's frames are its decoder's cost
            if part and total + size > most:
                yield part, total
                part, total = [], 0
            part.append(job)
            total += size
        yield part, total

    def _needs(self, job: Job) -> int:
        if not isinstance(job.source, bytes):
            return job.size // 2  # for reducing raw pixels
        try:
            size = decoding_bytes(job.source)
        except Exception:  # decoding stops at the same header, and says why
            return 0
        try:
            self._budget.check(size, "this picture")
        except FrameError as error:
            job.source = error
            return 0
        return size

    def _answer_on_loan(self, number: int, batch: list[Job], size: int) -> None:
        try:
            with self._budget.loan(size, "this picture") if size else nullcontext():
                self._busy_since[number] = time.perf_counter()
                self._answer(batch)
                self._busy_since[number] = None
        except NoRoom as error:
            for job in batch:
                job.failure = error.with_traceback(None)
            self.finish(batch)

    def _answer(self, batch: list[Job]) -> None:
        started, (detector, model) = time.perf_counter(), self._serving
        selections = [job.filter.selection(model) for job in batch]
        try:
            examined = detector.infer([job.source for job in batch], selections)
        except Exception:
            if len(batch) > 1:  # find the frame at fault, and spare the others
                for job in batch:
                    self._answer([job])
                return
            log.exception("A frame could not be examined")
            # If even this fails, the fault is the device's, and only a new process mends it.
            blank = encode_jpeg(np.zeros((720, 1280, 3), np.uint8))
            detector.infer([blank], [Selection.of(detector.manifest)])
            examined = BatchResult([InternalFrameError("the server failed on this frame")], 0, 0, 0)
        waits = [started - job.arrived - job.decoding for job in batch]
        for job, outcome, wait in zip(batch, examined.outcomes, waits, strict=True):
            write_outcome(job.reply, outcome)
            if not isinstance(outcome, FrameError):
                result = job.reply.result
                job.model, result.model_id = model, model.id
                timings = result.timings
                timings.queue_ms = wait * 1e3
                timings.decode_ms = (examined.decode + job.decoding) * 1e3
                timings.find_ms, timings.read_ms = examined.find * 1e3, examined.read * 1e3
                timings.batch_size = len(batch)
        self._metrics.record(examined, waits, [job.decoding for job in batch])
        self.finish(batch)


def _tell_calls(jobs: list[Job]) -> None:
    for job in jobs:
        job.is_done = True
        job.on_done(job)
