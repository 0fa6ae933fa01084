"""Builds plain TensorRT engines, which trtexec and Triton load too, and caches them."""

import hashlib
import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import torch

from signsight_core.errors import ModelError
from signsight_core.files import cache_folder, write_whole
from signsight_models.gpu.shapes import Shape

log = logging.getLogger(__name__)


class Profile(NamedTuple):
    smallest: tuple[int, ...]
    usual: tuple[int, ...]
    largest: tuple[int, ...]

    @classmethod
    def covering(cls, shapes: Sequence[Shape]) -> "Profile":
        axes = list(zip(*shapes, strict=True))
        usual = max(shape for shape in shapes if shape[1:] == shapes[0][1:])
        return cls((1, *map(min, axes[1:])), usual, tuple(map(max, axes)))


@cache
def tensorrt_logger() -> Any:
    """One for the process, since TensorRT keeps the first that it is given."""
    import tensorrt

    return tensorrt.Logger(tensorrt.Logger.WARNING)


def cache_path(model: bytes, profile: Profile, version: str, gpu: str) -> Path:
    """An engine is good only for the TensorRT release and the kind of GPU that built it."""
    key = hashlib.sha256(model + repr((profile, version, gpu)).encode()).hexdigest()[:32]
    return cache_folder() / "tensorrt" / f"{key}.plan"


def cached_engine(model: onnx.ModelProto, shapes: Sequence[Shape], device: torch.device) -> bytes:
    import tensorrt

    serialised, profile = model.SerializeToString(), Profile.covering(shapes)
    gpu = f"{torch.cuda.get_device_name(device)} {torch.cuda.get_device_capability(device)}"
    path = cache_path(serialised, profile, tensorrt.__version__, gpu)
    if not path.exists():
        log.info(
            "Building a TensorRT engine for %s. It can take minutes, and is kept as %s", gpu, path
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with torch.cuda.device(device):
            write_whole(path, build_engine(serialised, profile))
    return path.read_bytes()


def build_engine(model: bytes, profile: Profile) -> bytes:
    import tensorrt

    builder = tensorrt.Builder(tensorrt_logger())
    network = builder.create_network()  # always strongly typed: precision comes from the graph
    parser = tensorrt.OnnxParser(network, tensorrt_logger())
    if not parser.parse(model):
        causes = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise ModelError(f"TensorRT cannot read the model: {causes}")
    shapes = builder.create_optimization_profile()
    shapes.set_shape(network.get_input(0).name, *profile)
    config = builder.create_builder_config()
    config.add_optimization_profile(shapes)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise ModelError("TensorRT could not build the engine: its log above says why")
    return bytes(engine)
