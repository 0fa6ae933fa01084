"""What the three GPU runtimes have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import torch
from torch import Tensor

Plan: TypeAlias = Callable[[], Tensor]
"""Runs a network on the buffer that it was bound to. The next run may overwrite its answer."""

_WARM_UP_RUNS = 3


class Runner(Protocol):
    def bind(self, source: Tensor) -> Plan:
        """Prepare for one input buffer, whose shape and address never change."""


def as_cuda_graph(plan: Plan, device: torch.device) -> Plan:
    """Record the plan's kernels, so that one launch replaces hundreds of Python calls."""
    if device.type != "cuda":
        return plan
    # PyTorch asks for warm-up runs on a side stream before a capture.
    side = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
    side.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(side):
        for _ in range(_WARM_UP_RUNS):
            plan()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        answer = plan()
    return _Replay(graph, answer, plan)


@dataclass(frozen=True)
class _Replay:
    graph: torch.cuda.CUDAGraph
    answer: Tensor
    recorded: Plan
    """Kept because it owns the weights and buffers whose addresses the graph holds."""

    def __call__(self) -> Tensor:
        self.graph.replay()
        return self.answer
