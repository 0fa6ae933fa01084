"""What every part of the check is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from signsight_bench.measure.footage import Clip
from signsight_models.detector import Detector
from signsight_models.engine import Engine

Outcome: TypeAlias = dict[str, Any]
"""A part's figures, as the report holds them. It has failed if they include "error"."""


@dataclass
class Trial:
    engine: Engine
    jpegs: list[bytes]
    clip: Clip
    seconds: float

    @property
    def is_rehearsal(self) -> bool:
        return self.engine.device == "cpu"

    @property
    def options(self) -> dict[str, Any]:
        """For `Detector`, or for `signsight serve`."""
        named = {name: getattr(self.engine, name) for name in ("device", "runtime", "precision")}
        return named | {"trust_jpeg": self.engine.trusts_jpeg}

    @cached_property
    def detector(self) -> Detector:
        return Detector(**self.options)

    @cached_property
    def reference(self) -> Detector:
        return Detector(device="cpu", precision="float")
