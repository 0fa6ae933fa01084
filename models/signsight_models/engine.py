"""Chooses where and how a model runs. What is asked for by name is honoured or refused."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from signsight_core.cores import usable_cores
from signsight_core.errors import SettingError
from signsight_models.gpu.probe import (
    DeviceError,
    Problem,
    card_count,
    cuda_problem,
    evident_cuda_problem,
)
from signsight_models.manifest import Precision

Runtime = Literal["openvino", "onnxruntime", "torch", "tensorrt"]

# What each kind of device can run, the defaults first.
_CHOICES: dict[str, dict[Runtime, tuple[Precision, ...]]] = {
    "cpu": {
        "openvino": ("int8", "float"),
        "onnxruntime": ("int8", "float"),
        "torch": ("float", "fp16"),
    },
    "cuda": {"torch": ("fp16", "float"), "onnxruntime": ("fp16", "float"), "tensorrt": ("fp16",)},
    "tensorrt": {"tensorrt": ("fp16",)},
}
_DEVICE = re.compile(r"auto|cpu|(cuda|tensorrt)(:\d+)?")
_GPU_WORKERS = 1  # more make smaller batches and fight for the GIL; processes do better


@dataclass(frozen=True)
class Engine:
    device: str
    """`cpu`, or `cuda:N`."""
    runtime: Runtime
    precision: Precision
    reason: str = ""
    """Why `auto` chose it."""
    trusts_jpeg: bool = False
    """Whether a GPU decodes JPEGs that the CPU has not checked for damage."""

    @property
    def card(self) -> int:
        return int(self.device.partition(":")[2] or 0)

    @property
    def workers(self) -> int:
        """How many threads it takes to keep the device busy."""
        return usable_cores() if self.device == "cpu" else _GPU_WORKERS

    @property
    def max_batch(self) -> int:
        return 4 if self.device == "cpu" else 64

    def __str__(self) -> str:
        why = f", because {self.reason}" if self.reason else ""
        return f"{self.device} ({self.runtime}, {self.precision}){why}"


def choose_engine(
    device: str, runtime: Runtime | None, precision: Precision | None, *, quickly: bool = False
) -> Engine:
    """With `quickly`, a GPU's libraries are only looked for, so it may yet fail to start."""
    probe = evident_cuda_problem if quickly else cuda_problem
    if device.endswith(":all"):
        raise SettingError(f"only `signsight serve` takes {device}: name one card")
    if not _DEVICE.fullmatch(device):
        raise SettingError(f"device must be auto, cpu, cuda[:N] or tensorrt[:N], not {device!r}")
    if device == "auto":
        return _choose_for_the_user(runtime, precision, probe)
    engine = _fitting(device, runtime, precision)
    if engine is None:
        offers = _CHOICES[device.partition(":")[0]]
        listed = "; ".join(f"{name} in {' or '.join(kinds)}" for name, kinds in offers.items())
        asked = " in ".join(filter(None, (runtime, precision)))
        raise SettingError(f"{device} cannot run {asked}. It runs {listed}")
    if engine.device != "cpu" and (problem := probe(engine.device, engine.runtime)):
        raise DeviceError(f"{device} cannot be used: {problem.cause}. {problem.fix}")
    return engine


def choose_engines(
    device: str, runtime: Runtime | None, precision: Precision | None
) -> list[Engine]:
    """As `choose_engine`, quickly, and `cuda:all` or `tensorrt:all` gives one for each card."""
    if device not in ("cuda:all", "tensorrt:all"):
        return [choose_engine(device, runtime, precision, quickly=True)]
    first = choose_engine(device.removesuffix(":all"), runtime, precision, quickly=True)
    return [replace(first, device=f"cuda:{card}") for card in range(card_count())]


def _choose_for_the_user(
    runtime: Runtime | None,
    precision: Precision | None,
    probe: Callable[[str, str], Problem | None],
) -> Engine:
    on_gpu = _fitting("cuda", runtime, precision)
    if on_gpu is None:
        return replace(choose_engine("cpu", runtime, precision), reason="those options need it")
    problem = probe(on_gpu.device, on_gpu.runtime)
    if problem is None:
        return replace(on_gpu, reason="a GPU is ready")
    if on_cpu := _fitting("cpu", runtime, precision):
        return replace(on_cpu, reason=problem.cause)
    return choose_engine("cuda", runtime, precision)


def _fitting(device: str, runtime: Runtime | None, precision: Precision | None) -> Engine | None:
    kind, _, card = device.partition(":")
    for name, precisions in _CHOICES[kind].items():
        if runtime in (None, name) and precision in (None, *precisions):
            place = "cpu" if kind == "cpu" else f"cuda:{int(card or 0)}"
            return Engine(place, name, precision or precisions[0])
    return None
