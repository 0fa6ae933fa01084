"""The threads that decode and examine frames, off the event loop."""

import asyncio
import logging
import threading
import time
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from signsight_core.cores import usable_cores
from signsight_core.media.pictures import encode_jpeg
from signsight_core.selection import Selection
from signsight_models.detector import BatchResult, Detector
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.batcher import Batcher
from signsight_server.job import Job
from signsight_server.messages import InternalFrameError, write_outcome
from signsight_server.model import Model
from signsight_server.monitoring.metrics import Metrics

log = logging.getLogger(__name__)

STUCK_SECONDS = 120.0
# A CPU gains little from a batch, and each frame waits for all of it. So slow frames go in fewer.
_CPU_BATCH_SECONDS = 0.03


class Workers:
    def __init__(self, detector: Detector, metrics: Metrics, count: int, max_batch: int) -> None:
        self.use(detector)
        self._metrics, self._count = metrics, count
        self._batcher: Batcher[Job] = Batcher(count, max_batch)
        self._threads: list[threading.Thread] = []
        self._busy_since: list[float | None] = [None] * count
        self._loop = asyncio.get_running_loop()
        self._died = asyncio.Event()
        self.window = 2 * count * max_batch
        """How many frames one stream needs in hand to keep every worker busy."""
        self.video_threads = {
            live: ThreadPoolExecutor(usable_cores(), "signsight-video") for live in (False, True)
        }
        """For live streams and for others, so that no camera waits in line behind files."""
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
        self._batcher.close()
        for pool in self.video_threads.values():
            await asyncio.to_thread(pool.shutdown, cancel_futures=True)
        for number, thread in enumerate(self._threads):
            while thread.is_alive() and not self._is_stuck(number):
                await asyncio.to_thread(thread.join, 1)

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
        for superseded in (replaced := self._batcher.put(stream, job, replace=live)):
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
        job.finish()

    def abandon(self, stream: Hashable) -> None:
        """Forget the frames of a call that has ended."""
        self._metrics.count("abandoned", len(self._batcher.drop(stream)))

    def _is_stuck(self, number: int) -> bool:
        since = self._busy_since[number]
        return since is not None and time.perf_counter() - since > STUCK_SECONDS

    def _work(self, number: int, ready: asyncio.Future[None], warm: bool) -> None:
        try:
            if warm:
                self.detector.warm_up(number, self._count)
        except Exception as error:
            self._loop.call_soon_threadsafe(ready.set_exception, error)
            return
        self._loop.call_soon_threadsafe(ready.set_result, None)
        try:
            most = None
            while batch := self._batcher.take(most):
                self._busy_since[number] = started = time.perf_counter()
                self._answer(batch)
                self._busy_since[number] = None
                if self.detector.engine.device == "cpu":
                    each = (time.perf_counter() - started) / len(batch)
                    most = max(1, int(_CPU_BATCH_SECONDS / each))
        except BaseException:
            log.exception("A worker thread died")
            self._loop.call_soon_threadsafe(self._died.set)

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
            if job.reply.HasField("result"):
                job.model, job.reply.result.model_id = model, model.id
                timings = job.reply.result.timings
                timings.queue_ms = wait * 1e3
                timings.decode_ms = (examined.decode + job.decoding) * 1e3
                timings.find_ms, timings.read_ms = examined.find * 1e3, examined.read * 1e3
                timings.batch_size = len(batch)
        self._metrics.record(examined, waits, [job.decoding for job in batch])
        self._loop.call_soon_threadsafe(_finish_all, batch)


def _finish_all(batch: list[Job]) -> None:
    for job in batch:
        job.finish()
