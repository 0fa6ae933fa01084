"""What the three GPU runtimes have in common."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from torch import Tensor

Plan: TypeAlias = Callable[[], Tensor]
"""Runs a network on the buffer that it was bound to. The next run may overwrite its answer."""


class Runner(Protocol):
    can_record: bool
    """Whether its plans only queue work on the current stream, as a CUDA graph needs."""

    def bind(self, source: Tensor) -> Plan:
        """Prepare for one input buffer, whose shape and address never change."""
