"""Runs work on a device's stream as a CUDA graph: one launch and one wait, whatever it holds."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from signsight_core.detection import Floats
from signsight_models.gpu.gate import GATE


class Queue:
    """One model's work on its device."""

    def __init__(self, device: torch.device, *, can_record: bool) -> None:
        self.device, self.is_cuda = device, device.type == "cuda"
        self._records = self.is_cuda and can_record
        if self.is_cuda:
            cuda: Any = torch.cuda
            self._stream, self._decoding = cuda.Stream(device), cuda.default_stream(device)
            # PyTorch lends a few streams in turn, and none of high priority is ever served on.
            self._recording = cuda.Stream(device, priority=-1)
            self._memory_pool = cuda.graph_pool_handle()  # the graphs never run at once
            # Blocking, since a stream's own wait spins, and takes a core for each process.
            self._decoded, self._done = cuda.Event(), cuda.Event(blocking=True)

    def current(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self._stream) if self.is_cuda else nullcontext()

    def run(self, *works: Callable[[], object]) -> None:
        """Call it inside `current`, on one thread at a time."""
        # FFmpeg hands over a frame while its copy is still queued on the default stream.
        self._decoded.record(self._decoding)
        self._decoded.wait(self._stream)
        for work in works:
            work()
        self._done.record(self._stream)
        self._done.synchronize()

    def record(self, work: Callable[[], object]) -> Callable[[], object]:
        """What to `run` in place of `work`, which must outlive it."""
        if not self._records:
            return work
        graph = torch.cuda.CUDAGraph()
        self._recording.wait_stream(self._stream)
        with torch.cuda.stream(self._recording):
            work()  # cuDNN and cuBLAS set themselves up on first use, which cannot be recorded
            self._recording.synchronize()
            # Not `torch.cuda.graph`, which stops the whole device, and forbids other threads'
            # CUDA calls meanwhile. On a reload, those are serving the old model.
            with GATE.shut():
                graph.capture_begin(self._memory_pool, capture_error_mode="relaxed")
                try:
                    work()
                finally:
                    graph.capture_end()
        return graph.replay


class Recording:
    """`work`, from a table on the host to an answer there. On a CPU device it just runs."""

    def __init__(self, queue: Queue, work: Callable[[Tensor], Tensor], table: Tensor) -> None:
        """`table` must be fit to work on. Call this inside `queue.current()`."""
        self._queue, self._work, self.table = queue, work, table.numpy()
        if not queue.is_cuda:
            return
        given, on_device = table.pin_memory(), table.to(queue.device)
        answer = torch.empty(work(on_device).shape, dtype=torch.float32, pin_memory=True)
        self.table, self._answer = given.numpy(), answer.numpy()

        def whole() -> None:
            answer.copy_(work(on_device.copy_(given, non_blocking=True)), non_blocking=True)

        self._whole = whole  # it owns the weights and buffers whose addresses a graph holds
        self._launch = queue.record(whole)

    def run(self, *then: "Recording") -> list[Floats]:
        """The answers for what its table and theirs now hold, after one wait.

        The next run overwrites them.
        """
        chain = (self, *then)
        if not self._queue.is_cuda:
            return [each._work(torch.from_numpy(each.table)).numpy() for each in chain]
        self._queue.run(*(each._launch for each in chain))
        return [each._answer for each in chain]
