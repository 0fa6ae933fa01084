"""Puts a model folder's networks on a device, under the chosen runner."""

from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError

from signsight_core.errors import ModelError
from signsight_core.files import write_whole
from signsight_models.engine import Engine
from signsight_models.gpu.backend import DeviceBackend
from signsight_models.gpu.half_precision import with_half_precision
from signsight_models.gpu.runner import Runner
from signsight_models.gpu.shapes import Shape, input_shapes
from signsight_models.gpu.tensorrt_engines import cached_engine
from signsight_models.gpu.torch_runner import TorchRunner
from signsight_models.manifest import Manifest, NetworkName, onnx_path


def load_device_backend(
    folder: Path, manifest: Manifest, engine: Engine, long_side: int
) -> DeviceBackend:
    device = torch.device(engine.device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    runners = [
        _runner(
            _read_model(folder, name, engine),
            input_shapes(manifest, name, long_side, engine.max_batch),
            engine,
        )
        for name in manifest.networks
    ]
    return DeviceBackend(engine, manifest, long_side, runners)


def export_tensorrt(folder: Path, engine: Engine, out: Path) -> list[Path]:
    manifest = Manifest.load(folder)
    out.mkdir(parents=True, exist_ok=True)
    written = []
    for name in manifest.networks:
        shapes = input_shapes(manifest, name, manifest.long_side, engine.max_batch)
        built = cached_engine(
            _read_model(folder, name, engine), shapes, torch.device(engine.device)
        )
        written.append(out / f"{name}.plan")
        write_whole(written[-1], built)
    return written


def _read_model(folder: Path, name: NetworkName, engine: Engine) -> onnx.ModelProto:
    path = onnx_path(folder, name, engine.precision)
    try:
        model = onnx.load_from_string(path.read_bytes())
    except DecodeError as error:
        raise ModelError(f"{path} is not a readable ONNX model") from error
    return with_half_precision(model) if engine.precision == "fp16" else model


def _runner(model: onnx.ModelProto, shapes: list[Shape], engine: Engine) -> Runner:
    device = torch.device(engine.device)
    if engine.runtime == "tensorrt":
        from signsight_models.gpu.tensorrt_runner import TensorRtRunner

        return TensorRtRunner(cached_engine(model, shapes, device), device)
    if engine.runtime == "onnxruntime":
        from signsight_models.gpu.onnxruntime_runner import OnnxRuntimeRunner

        return OnnxRuntimeRunner(model, device)
    return TorchRunner(model, device)
