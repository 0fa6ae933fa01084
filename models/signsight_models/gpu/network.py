"""Runs batches of any size on the few shapes that a runner was prepared for."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np
import torch
from torch import Tensor

from signsight_core.detection import Floats
from signsight_models.gpu.runner import Plan, Runner
from signsight_models.gpu.shapes import Shape


class DeviceNetwork:
    def __init__(
        self, runner: Runner, shapes: Iterable[Shape], device: torch.device, home: Executor | None
    ) -> None:
        """Call this before any other thread uses the device, which would spoil a recording.

        ONNX Runtime's graphs must stay on the thread that made them: `home` is that thread.
        """
        self._home, self._turn = home, threading.Lock()
        self._runner = runner  # its plans may not outlive it
        self._plans: dict[tuple[int, ...], list[tuple[Tensor, Plan]]] = defaultdict(list)
        for shape in shapes:
            source = torch.zeros(shape, dtype=torch.uint8, device=device)
            self._plans[shape[1:]].append((source, runner.bind(source)))
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    def __call__(self, pictures: Tensor) -> Floats:
        """`pictures` hold whole numbers from 0 to 255, in any type."""
        if self._home is None:
            with self._turn:
                return self._run(pictures)
        if pictures.is_cuda:  # they were made on this thread's stream
            torch.cuda.current_stream(pictures.device).synchronize()
        return self._home.submit(self._run, pictures).result()

    def _run(self, pictures: Tensor) -> Floats:
        plans = self._plans[tuple(pictures.shape[1:])]
        largest, answers = len(plans[-1][0]), []
        for start in range(0, len(pictures), largest):
            # The slots beyond `part` hold old pictures, whose answers are not read.
            part = pictures[start : start + largest]
            source, plan = next(pair for pair in plans if len(pair[0]) >= len(part))
            source[: len(part)] = part
            answers.append(plan().to("cpu", copy=True).numpy()[: len(part)])
        return np.concatenate(answers)
