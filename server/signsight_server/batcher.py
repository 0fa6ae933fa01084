"""Hands waiting frames to whichever worker is free, in turn from each stream."""

import math
import threading
from collections import deque
from collections.abc import Hashable
from typing import Generic, TypeVar

Job = TypeVar("Job")


class Batcher(Generic[Job]):
    def __init__(self, workers: int, max_batch: int) -> None:
        self._workers, self._max_batch = workers, max_batch
        self._changed = threading.Condition(threading.Lock())
        # In order of whose turn is next. A stream is here only while it has frames waiting.
        self._lanes: dict[Hashable, deque[Job]] = {}
        self._closed = False
        self.waiting = 0

    def put(self, stream: Hashable, job: Job, *, replace: bool = False) -> list[Job]:
        """Queue `job`. With `replace`, its stream's waiting jobs make way, and are returned."""
        with self._changed:
            lane = self._lanes.setdefault(stream, deque())
            replaced = []
            if replace:
                replaced = list(lane)
                lane.clear()
            lane.append(job)
            self.waiting += 1 - len(replaced)
            self._changed.notify()
        return replaced

    def drop(self, stream: Hashable) -> list[Job]:
        with self._changed:
            dropped = list(self._lanes.pop(stream, ()))
            self.waiting -= len(dropped)
        return dropped

    def take(self) -> list[Job]:
        """Block until anything waits, but never for a batch to fill. Empty once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self.waiting or self._closed)
            # A share, so that one worker does not take what the others could start on.
            size = min(self._max_batch, math.ceil(self.waiting / self._workers))
            batch = []
            for _ in range(size):
                stream = next(iter(self._lanes))
                lane = self._lanes.pop(stream)
                batch.append(lane.popleft())
                if lane:
                    self._lanes[stream] = lane
            self.waiting -= size
        return batch

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
