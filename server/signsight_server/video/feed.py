"""Takes a stream's packets to the decoding threads, which hand its frames straight to the workers.

This is the path of every packet from every camera, so the event loop's part is one hand-off.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Hashable
from typing import Protocol

from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.intake import Inbox, Intake
from signsight_server.job import Job
from signsight_server.overload import TURN_PACKETS, Pace
from signsight_server.video.claim import Claim
from signsight_server.video.decoder import VideoDecoder
from signsight_server.workers import Workers

log = logging.getLogger(__name__)


class Outlet(Hashable, Protocol):
    """The stream. Any thread may call these."""

    def submit(self, job: Job) -> bool: ...
    def end(self, failure: Exception | None = None) -> None: ...


class VideoFeed:
    """Its public methods are for the event loop. Decoders never open, work or close there."""

    def __init__(
        self, stream: Outlet, workers: Workers, intake: Intake, inbox: Inbox, *, live: bool
    ) -> None:
        self._stream, self._workers, self._inbox = stream, workers, inbox
        threads = workers.video_threads
        self._pool, self._opening = threads.live if live else threads.lossless, threads.opening
        self._pool.start()
        self._opening.start()
        self._load, self._pace = threads.load, Pace() if live else None
        self._claim = Claim(
            intake.budget,
            lambda size: workers.windows.decoded(live=live, affordable=intake.share // size),
        )
        self._decoder = VideoDecoder(workers.detector.video_decoder(), self._claim, self._pace)
        # A picture has no packet, and the end has no job either.
        self._waiting: deque[tuple[Job | None, pb.VideoPacket | None]] = deque()
        self._decoded: set[Job] = set()
        """Those that wait for a worker, or are with one."""
        self._lock = threading.Lock()
        self._has_turn = self._is_closing = False
        self._has_failed = False

    def put(self, job: Job | None, packet: pb.VideoPacket | None = None) -> None:
        """With no job, it answers what is left and then ends the stream."""
        if self._pace and job:
            self._load.offer(job.arrived)
        self._waiting.append((job, packet))
        self._wake()

    def finished(self, job: Job) -> None:
        self._decoded.discard(job)
        if self._waiting:
            self._wake()

    def close(self) -> None:
        """Forgets the stream's frames. Nothing more may be put."""
        self._is_closing = True
        self._wake()

    def _wake(self) -> None:
        with self._lock:
            if self._has_turn or not self._has_work():
                return
            self._has_turn = True
        if self._pace and self._pace.is_behind and self._can_only_skip():
            self._turn()  # most packets, under a heavy overload, and not worth a thread's waking
        else:
            self._queue_turn()

    def _can_only_skip(self) -> bool:
        if len(self._waiting) != 1 or self._is_slow():
            return False
        _, packet = self._waiting[0]
        return packet is not None and not packet.key

    def _has_work(self) -> bool:
        if self._is_closing:
            return True
        if self._has_failed or not self._waiting:
            return False
        pace = self._pace
        if len(self._decoded) < (1 if pace and self._load.is_too_high else self._claim.window):
            return True
        job, packet = self._waiting[0]
        if pace and job and packet is not None and not packet.decode_only:
            return pace.skips(job.arrived, key=packet.key)
        return False

    def _is_slow(self) -> bool:
        """Whether the next step opens or closes a decoder."""
        if self._is_closing or not self._decoder.is_set_up:
            return True
        _, packet = self._waiting[0]
        return packet is None or packet.HasField("format")

    def _queue_turn(self) -> None:
        if self._is_slow():
            self._opening.submit(self._slow_turn)
        else:
            self._pool.submit(self._turn, self._workers.rank(self._stream))

    def _turn(self) -> None:
        for _ in range(TURN_PACKETS):
            job = self._step()
            if self._pace and job and job.decoding:
                self._load.record(job.decoding)
            if not self._keeps_turn():
                return
            if self._is_slow():
                break
        self._queue_turn()

    def _slow_turn(self) -> None:
        if self._is_closing:
            self._close()  # it keeps the turn for good, so nothing runs after this
            return
        job = self._step()
        if self._pace and job:
            self._pace.excuse(time.perf_counter() - job.arrived)
        if self._keeps_turn():
            self._queue_turn()

    def _keeps_turn(self) -> bool:
        with self._lock:
            self._has_turn = has_work = self._has_work()
        return has_work

    def _step(self) -> Job | None:
        job, packet = self._waiting.popleft()
        try:
            if job is None:
                self._hand_on(self._decoder.finish())
                self._stream.end()
            elif packet is None:
                self._hand_on([*self._decoder.finish(), job])
            else:
                size, job.size = job.size, 0
                ready = self._decoder.decode(job, packet)
                self._inbox.release(size)
                self._hand_on(ready)
        except Exception as error:
            self._has_failed = True
            self._stream.end(error)
        return job

    def _hand_on(self, jobs: list[Job]) -> None:
        pace, workers, stream = self._pace, self._workers, self._stream
        if pace and pace.is_behind:
            is_next = bool(self._decoded) and workers.is_next(stream)
            if pace.drops_waiting_frame(is_next=is_next) and self._decoded:
                workers.give_up(stream)
        for job in jobs:
            if not job.reply.skipped:
                self._decoded.add(job)
            if stream.submit(job) and pace:
                pace.count_turn()

    def _close(self) -> None:
        self._workers.abandon(self._stream)
        self._waiting.clear()
        try:
            self._decoder.close()
        except Exception:
            log.exception("A video decoder could not be closed")
