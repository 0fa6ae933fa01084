"""Takes a stream's packets to a decoding thread, and its frames back to the event loop."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from typing import Any, Self

from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.job import Job
from signsight_server.video.decoder import VideoDecoder

_MOST_WAITING = 64
# One turn on a thread: enough to repay the trip, and little enough to be fair and to fit in memory.
_TURN_PACKETS = 8
_TURN_BYTES = 16 * 2**20


class VideoFeed:
    def __init__(
        self,
        submit: Callable[[Job], Awaitable[None]],
        threads: Executor,
        share: Callable[[], float],
        decoder: VideoDecoder,
    ) -> None:
        self._submit, self._threads, self._share = submit, threads, share
        self._decoder = decoder
        self._waiting: deque[tuple[Job, pb.VideoPacket | None, int]] = deque()
        self._bytes_put = self._bytes_taken = 0  # two counts, so that each has one writer
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._ended = False
        self._tasks = asyncio.TaskGroup()

    async def __aenter__(self) -> Self:
        await self._tasks.__aenter__()
        self._tasks.create_task(self._pump())
        return self

    async def __aexit__(self, *failure: Any) -> None:
        """Gives up the decoder's last frames, unless the stream was cut short."""
        self._ended = True
        self._arrived.set()
        await self._tasks.__aexit__(*failure)

    async def put(self, job: Job, frame: pb.Frame) -> None:
        """Returns when there is room for another."""
        packet = frame.packet if frame.HasField("packet") else None
        size = job.size if packet is None else packet.ByteSize()
        self._waiting.append((job, packet, size))
        self._bytes_put += size
        self._arrived.set()
        while (
            len(self._waiting) >= _MOST_WAITING
            or self._bytes_put - self._bytes_taken > self._share()
        ):
            self._taken.clear()
            await self._taken.wait()

    async def _pump(self) -> None:
        while self._waiting or not self._ended:
            if self._waiting:
                await self._on_a_thread(self._turn)
            else:
                self._arrived.clear()
                await self._arrived.wait()
        await self._on_a_thread(self._decoder.finish)

    async def _on_a_thread(self, work: Callable[[], list[Job]]) -> None:
        jobs = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        self._taken.set()
        for job in jobs:
            await self._submit(job)

    def _turn(self) -> list[Job]:
        jobs: list[Job] = []
        for _ in range(min(_TURN_PACKETS, len(self._waiting))):
            job, packet, size = self._waiting.popleft()
            self._bytes_taken += size
            if packet is None:
                jobs += [*self._decoder.finish(), job]
            else:
                jobs += self._decoder.decode(job, packet)
            if sum(job.size for job in jobs) >= min(_TURN_BYTES, self._share()):
                break
        return jobs
