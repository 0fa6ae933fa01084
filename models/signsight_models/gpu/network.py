"""Runs batches of any size on the few shapes that a runner was prepared for."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np
import torch
from torch import Tensor

from signsight_models.detection import Floats
from signsight_models.gpu.runner import Plan, Runner
from signsight_models.gpu.shapes import Shape


class DeviceNetwork:
    def __init__(
        self, runner: Runner, shapes: Iterable[Shape], device: torch.device, thread: Executor
    ) -> None:
        """Call this on `thread`, and before any other thread uses the device.

        Recording a CUDA graph fails if another thread allocates meanwhile, and ONNX Runtime's
        graphs must stay on one thread.
        """
        self._thread = thread
        self._runner = runner  # its plans may not outlive it
        self._plans: dict[tuple[int, ...], list[tuple[Tensor, Plan]]] = defaultdict(list)
        for shape in shapes:
            source = torch.zeros(shape, dtype=torch.uint8, device=device)
            self._plans[shape[1:]].append((source, runner.bind(source)))

    def __call__(self, pictures: Tensor) -> Floats:
        if pictures.is_cuda:  # they were made on this thread's stream
            torch.cuda.current_stream(pictures.device).synchronize()
        return self._thread.submit(self._run, pictures).result()

    def _run(self, pictures: Tensor) -> Floats:
        plans = self._plans[tuple(pictures.shape[1:])]
        answers = []
        for part in torch.split(pictures, len(plans[-1][0])):
            # The slots beyond `part` hold old pictures, whose answers are not read.
            source, plan = next(pair for pair in plans if len(pair[0]) >= len(part))
            source[: len(part)] = part
            answers.append(plan()[: len(part)].to("cpu", copy=True).numpy())
        return np.concatenate(answers)
