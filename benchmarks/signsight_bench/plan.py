"""What a run is to measure, and on which engines."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, get_args

from signsight_bench.measure.footage import SIZES
from signsight_bench.measure.load import CAMERA_RATE, Access
from signsight_core.errors import SettingError
from signsight_models.detector import Detail
from signsight_models.diagnosis import Diagnosis
from signsight_models.engine import Engine, Runtime, choose_engine
from signsight_models.gpu.probe import DeviceError
from signsight_models.manifest import Precision

PARTS = ("model", "detector", "served", "wire", "cameras")
_CPU_NEEDS = {"torch": ("torch", "torchvision", "onnx")}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """As the options of `signsight bench`."""

    inputs: Sequence[Path] = ()
    model: Path | None = None
    device: str = "auto"
    runtime: Runtime | None = None
    precision: Precision | None = None
    detail: Detail = "normal"
    workers: int | None = None
    server: str | None = None
    access: Access = field(default_factory=Access)
    parts: Sequence[str] = PARTS
    sizes: Sequence[str] = tuple(SIZES)
    batches: Sequence[int] = ()
    full: bool = False
    seconds: float = 1.5
    cameras: Sequence[int] = ()
    """Counts to try in place of a search."""
    max_cameras: int = 256
    camera_fps: float = CAMERA_RATE
    budget_ms: float = 50
    peers: bool = False

    def detector_options(self, engine: Engine) -> dict[str, Any]:
        chosen = {"device": engine.device, "runtime": engine.runtime, "precision": engine.precision}
        return {"model": self.model, "detail": self.detail, **chosen}

    def batch_sizes(self, engine: Engine) -> Sequence[int]:
        doubling = [2**power for power in range(engine.max_batch.bit_length())]
        return self.batches or (doubling if self.full else (1, engine.max_batch))

    def engines(self, found: Diagnosis) -> list[Engine]:
        """Those present that the options allow. Each device's default comes before its others."""
        asked = choose_engine(self.device, self.runtime, self.precision)  # or says why it cannot
        # Cards of one kind would only repeat each other.
        cards = {gpu.partition(" ")[2]: gpu.partition(" ")[0] for gpu in reversed(found.gpus)}
        devices = ["cpu", *sorted(cards.values())] if self.device == "auto" else [self.device]
        runtimes = [self.runtime] if self.runtime else [None, *get_args(Runtime)]
        precisions = [self.precision]
        if self.full and not self.precision:
            precisions += get_args(Precision)
        engines = []
        for device, runtime, precision in product(devices, runtimes, precisions):
            with suppress(SettingError, DeviceError):
                engine = choose_engine(device, runtime, precision)
                if _is_present(engine, found):
                    engines.append(engine)
        return list(dict.fromkeys(engines)) or [asked]


def _is_present(engine: Engine, found: Diagnosis) -> bool:
    if engine.device != "cpu":
        return engine.runtime not in found.unusable
    return all(map(find_spec, _CPU_NEEDS.get(engine.runtime, [engine.runtime])))
