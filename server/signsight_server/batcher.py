"""Hands waiting frames to whichever worker is free, the longest unserved stream's first."""

import heapq
import math
import threading
from collections import deque
from collections.abc import Hashable
from itertools import count
from typing import Generic, TypeVar

Job = TypeVar("Job")


class Batcher(Generic[Job]):
    def __init__(self, workers: int, max_batch: int) -> None:
        self._workers, self._max_batch = workers, max_batch
        self._changed = threading.Condition(threading.Lock())
        self._lanes: dict[Hashable, deque[Job]] = {}  # only of streams that have frames waiting
        # A stream draws a ticket when it is new and whenever it is served, and keeps it while it
        # has nothing waiting. So one that seldom has a frame does not queue behind the busy ones.
        self._tickets: dict[Hashable, int] = {}
        self._next_ticket = count().__next__
        self._line: list[tuple[int, Hashable]] = []  # a heap, of the streams that have lanes
        self._closed = False
        self.waiting = 0

    def put(self, stream: Hashable, job: Job, *, replace: bool = False) -> list[Job]:
        """Queue `job`. With `replace`, its stream's waiting jobs make way, and are returned."""
        with self._changed:
            if (lane := self._lanes.get(stream)) is None:
                lane = self._lanes[stream] = deque()
                ticket = self._tickets.setdefault(stream, self._next_ticket())
                heapq.heappush(self._line, (ticket, stream))
            replaced = []
            if replace:
                replaced = list(lane)
                lane.clear()
            lane.append(job)
            self.waiting += 1 - len(replaced)
            self._changed.notify()
        return replaced

    def drop(self, stream: Hashable, *, has_ended: bool = True) -> list[Job]:
        """Takes back a stream's waiting jobs. Every stream must be dropped when it ends."""
        with self._changed:
            if dropped := list(self._lanes.pop(stream, ())):
                self._line.remove((self._tickets[stream], stream))
                heapq.heapify(self._line)
                self.waiting -= len(dropped)
            if has_ended:
                self._tickets.pop(stream, None)
        return dropped

    def take(self, most: int | None = None) -> list[Job]:
        """Block until anything waits, but never for a batch to fill. Empty once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self.waiting or self._closed)
            # A share, so that one worker does not take what the others could start on.
            size = min(
                self._max_batch, math.ceil(self.waiting / self._workers), most or self.waiting
            )
            batch = []
            for _ in range(size):
                _, stream = heapq.heappop(self._line)
                lane = self._lanes[stream]
                batch.append(lane.popleft())
                self._tickets[stream] = ticket = self._next_ticket()
                if lane:
                    heapq.heappush(self._line, (ticket, stream))
                else:
                    del self._lanes[stream]
            self.waiting -= size
        return batch

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
