"""Hands waiting frames to whichever worker is free, the least served stream's first."""

import heapq
import math
import threading
from collections import deque
from collections.abc import Hashable
from typing import Generic, TypeVar

from signsight_server.overload import Turns

Job = TypeVar("Job")


class Batcher(Generic[Job]):
    def __init__(self, workers: int, max_batch: int) -> None:
        self._workers, self._max_batch = workers, max_batch
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._lanes: dict[Hashable, deque[Job]] = {}  # only of streams that have frames waiting
        self._line: list[tuple[tuple[int, int], Hashable]] = []  # a heap of those streams
        self._idle_workers = 0
        self._closed = False
        self.turns = Turns()
        self.waiting = 0
        self.burst = 0
        """How many jobs may wait, in all, before live ones make way for newer ones."""

    def put(self, stream: Hashable, job: Job, *, live: bool = False) -> list[Job]:
        """Queue `job`. Returns its stream's waiting jobs, if they have had to make way."""
        replaced = []
        with self._lock:
            if (lane := self._lanes.get(stream)) is None:
                lane = self._lanes[stream] = deque()
                self._join_line(stream, live=live)
            elif live and self.waiting >= self.burst:
                replaced = list(lane)
                lane.clear()
                self.turns.lose_frame(stream)
            lane.append(job)
            self.waiting += 1 - len(replaced)
            if self._idle_workers:
                self._changed.notify()
        return replaced

    def drop(self, stream: Hashable, *, has_ended: bool = True) -> list[Job]:
        """Takes back a stream's waiting jobs. Every stream must be dropped when it ends."""
        with self._lock:
            if dropped := list(self._lanes.pop(stream, ())):
                self._line = [place for place in self._line if place[1] != stream]
                heapq.heapify(self._line)
                self.waiting -= len(dropped)
            if has_ended:
                self.turns.forget(stream)
        return dropped

    def lose_frame(self, stream: Hashable) -> None:
        """For one that never came to wait here."""
        with self._lock:
            self.turns.lose_frame(stream)

    def is_next(self, stream: Hashable) -> bool:
        with self._lock:
            return bool(self._line) and self._line[0][1] == stream

    def take(self, most: int | None = None) -> list[Job]:
        """Block until anything waits, but never for a batch to fill. Empty once closed."""
        with self._lock:
            while not (self.waiting or self._closed):
                self._idle_workers += 1
                self._changed.wait()
                self._idle_workers -= 1
            # A share, so that one worker does not take what the others could start on.
            size = min(
                self._max_batch, math.ceil(self.waiting / self._workers), most or self.waiting
            )
            batch = []
            for _ in range(size):
                _, stream = heapq.heappop(self._line)
                lane = self._lanes[stream]
                batch.append(lane.popleft())
                self.turns.serve(stream)
                if lane:
                    self._join_line(stream, live=False)
                else:
                    del self._lanes[stream]
            self.waiting -= size
        return batch

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._changed.notify_all()

    def _join_line(self, stream: Hashable, *, live: bool) -> None:
        heapq.heappush(self._line, (self.turns.join(stream, live=live), stream))
