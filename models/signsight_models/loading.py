"""Loads a model folder on an engine. Each runtime is imported only when it is chosen."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from signsight_core.errors import ModelError, needs_extra
from signsight_models import libraries
from signsight_models.backend import Backend, Network
from signsight_models.cpu.backend import CpuBackend
from signsight_models.engine import Engine, Runtime, choose_engine
from signsight_models.gpu.probe import DeviceError
from signsight_models.manifest import Manifest, NetworkName, Precision, onnx_path
from signsight_models.network_check import check_networks

log = logging.getLogger(__name__)

# A canvas goes alone, as several together gain little and take far more memory. Crops share the
# cost of fetching the reader's weights, but many frames have only one.
_OPENVINO_BATCH = {"finder": 1, "reader": 2}


def load_model(
    folder: Path,
    manifest: Manifest,
    long_side: int,
    device: str,
    runtime: Runtime | None,
    precision: Precision | None,
    trust_jpeg: bool,
) -> tuple[Engine, Backend[Any]]:
    """If a GPU fails to start, `auto` moves to the CPU and says so. A named device never does."""
    engine = replace(choose_engine(device, runtime, precision), trusts_jpeg=trust_jpeg)
    try:
        backend = load_backend(folder, manifest, engine, long_side)
    except Exception as error:  # the GPU's libraries share no narrower base class
        if engine.device == "cpu" or isinstance(error, ModelError):
            raise
        failure = f"{engine.device} did not start ({error})"
        if device != "auto":
            raise DeviceError(f"{failure}. Run `signsight doctor`, or use --device cpu") from error
        engine = replace(choose_engine("cpu", runtime, precision), reason=failure)
        backend = load_backend(folder, manifest, engine, long_side)
    log.info("Running on %s", engine)
    return engine, backend


def load_backend(folder: Path, manifest: Manifest, engine: Engine, long_side: int) -> Backend[Any]:
    libraries.configure()
    check_networks(folder, manifest, engine.precision)
    if engine.device == "cpu" and engine.runtime != "torch":
        return CpuBackend(*(_cpu_network(folder, name, engine) for name in manifest.networks))
    with needs_extra("gpu"):
        from signsight_models.gpu.assembly import load_device_backend
    return load_device_backend(folder, manifest, engine, long_side)


def _cpu_network(folder: Path, name: NetworkName, engine: Engine) -> Network:
    path = onnx_path(folder, name, engine.precision)
    if engine.runtime == "openvino":
        from signsight_models.cpu.openvino_runner import OpenVinoNetwork

        return OpenVinoNetwork(path, _OPENVINO_BATCH[name])
    with needs_extra("onnxruntime"):
        from signsight_models.cpu.onnxruntime_runner import OnnxRuntimeNetwork
    return OnnxRuntimeNetwork(path)
