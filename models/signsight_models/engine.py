"""Chooses where and how a model runs, and loads it there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from signsight_models import telemetry
from signsight_models.backend import Backend, Network
from signsight_models.cores import usable_cores
from signsight_models.cpu_backend import CpuBackend
from signsight_models.errors import ModelError, SettingError, needs_extra
from signsight_models.manifest import Manifest, Precision, onnx_path

Runtime = Literal["openvino", "onnxruntime"]


@dataclass(frozen=True)
class Engine:
    device: str
    runtime: Runtime
    precision: Precision

    @property
    def workers(self) -> int:
        """How many threads it takes to keep the device busy."""
        return usable_cores()

    @property
    def max_batch(self) -> int:
        return 4

    def __str__(self) -> str:
        return f"{self.device} ({self.runtime}, {self.precision})"


def choose_engine(device: str, runtime: Runtime | None, precision: Precision | None) -> Engine:
    for name, value, known in (
        ("device", device, ("auto", "cpu")),
        ("runtime", runtime, get_args(Runtime)),
        ("precision", precision, get_args(Precision)),
    ):
        if value is not None and value not in known:
            raise SettingError(f"{name} must be one of {', '.join(known)}, not {value!r}")
    return Engine("cpu", runtime or "openvino", precision or "int8")


def load_backend(folder: Path, manifest: Manifest, engine: Engine) -> Backend[Any]:
    telemetry.opt_out()
    paths = [onnx_path(folder, name, engine.precision) for name in manifest.networks]
    for path in paths:
        if not path.is_file():
            raise ModelError(f"{path} is missing: run `signsight export {folder}`")
    return CpuBackend(*(_cpu_network(path, engine.runtime) for path in paths))


def _cpu_network(path: Path, runtime: Runtime) -> Network:
    if runtime == "openvino":
        from signsight_models.runners.openvino_cpu import OpenVinoNetwork

        return OpenVinoNetwork(path)
    with needs_extra("onnxruntime"):
        from signsight_models.runners.onnxruntime_cpu import OnnxRuntimeNetwork
    return OnnxRuntimeNetwork(path)
