"""Spreads a network's branches over CUDA streams, so that a graph of it runs them at once."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

LANES = 4


class Step(Protocol):
    @property
    def needs(self) -> list[str]: ...
    @property
    def outputs(self) -> list[str]: ...
    def run(self, values: dict[str, Tensor]) -> None: ...


def run_in_lanes(steps: Sequence[Step], values: dict[str, Tensor], streams: Sequence[Any]) -> None:
    """Starts after the current stream's work, and that stream then waits for all of it.

    Nothing leaves `values`, since PyTorch would reuse its memory while another lane reads it.
    """
    caller = torch.cuda.current_stream()
    for stream in streams:
        stream.wait_stream(caller)
    newest: dict[Any, list[str]] = {stream: [] for stream in streams}  # the longest idle first
    made: dict[str, Any] = {}
    for step in steps:
        follows = (lane for lane, names in newest.items() if set(names) & set(step.needs))
        lane = next(follows, next(iter(newest)))
        for name in made.keys() & step.needs:
            lane.wait_event(made[name])
        with torch.cuda.stream(lane):
            step.run(values)
        made |= dict.fromkeys(step.outputs, lane.record_event())
        del newest[lane]
        newest[lane] = step.outputs
    for stream in streams:
        caller.wait_stream(stream)
