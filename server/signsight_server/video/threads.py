"""The threads that decode video."""

import asyncio
import heapq
import math
import threading
import time
from collections.abc import Callable
from itertools import count
from queue import SimpleQueue

from signsight_server.overload import DecodingLoad

# A GPU's decoder leaves its thread waiting, so the count does not follow the cores.
_FOR_A_GPU = 12
_STOPPING_SECONDS = 5
POLL_SECONDS = 0.005


class Pool:
    """Runs tasks, the lowest rank first. An executor's futures would cost more than a packet."""

    def __init__(self, size: int, name: str) -> None:
        self._size, self._name = size, name
        self._threads: list[threading.Thread] = []
        # The interpreter makes each heap operation in one step, as it compares only numbers.
        self._tasks: list[tuple[float, int, Callable[[], None] | None]] = []
        self._tokens: SimpleQueue[None] = SimpleQueue()
        self._arrivals = count()

    def start(self) -> None:
        while len(self._threads) < self._size:
            self._threads.append(threading.Thread(target=self._work, name=self._name, daemon=True))
            self._threads[-1].start()

    def submit(self, task: Callable[[], None] | None, rank: float = 0) -> None:
        """`task` must not raise. None ends a thread."""
        heapq.heappush(self._tasks, (rank, next(self._arrivals), task))
        self._tokens.put(None)

    async def stop(self) -> None:
        """Returns when the waiting tasks have run, or one of them seems stuck."""
        for _ in self._threads:
            self.submit(None, math.inf)
        deadline = time.monotonic() + _STOPPING_SECONDS
        while any(thread.is_alive() for thread in self._threads) and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)

    def _work(self) -> None:
        while True:
            self._tokens.get()
            if (task := heapq.heappop(self._tasks)[2]) is None:
                return
            task()
            del task  # or an idle thread would keep its last stream alive


class VideoThreads:
    """Three pools, so that no camera waits behind a file, or behind a decoder that is opening.

    Each starts when a stream first needs it.
    """

    def __init__(self, cores: int, *, on_gpu: bool) -> None:
        size = _FOR_A_GPU if on_gpu else cores
        self.live = Pool(size, "signsight-live-video")
        self.lossless = Pool(size, "signsight-video")
        self.opening = Pool(size, "signsight-video-opening")
        """It closes decoders too."""
        self.load = DecodingLoad(size)

    async def stop(self) -> None:
        for pool in (self.live, self.lossless, self.opening):
            await pool.stop()
