"""What is installed, which devices work, and what stands in the way."""

import ctypes
import mmap
import platform
import re
import sys
from dataclasses import dataclass
from importlib import import_module, metadata, util
from pathlib import Path

from signsight_core import VERSION
from signsight_core.cores import usable_cores
from signsight_models.engine import Runtime
from signsight_models.gpu.probe import cuda_problem

_RIVALS = (  # wheels that write the same files
    ("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino", "onnxruntime-directml"),
    (
        *("opencv-python", "opencv-python-headless"),
        *("opencv-contrib-python", "opencv-contrib-python-headless"),
    ),
    ("ultralytics", "ultralytics-opencv-headless"),
)
_OF_INTEREST = (
    *("av", "grpcio", "numpy", "onnx", "openvino", "pillow", "protobuf", "simplejpeg"),
    *("tensorrt", "torch", "torchvision", "triton"),
    *(name for rivals in _RIVALS for name in rivals),
)
GPU_RUNTIMES: tuple[Runtime, ...] = ("torch", "onnxruntime", "tensorrt")


@dataclass(frozen=True)
class Diagnosis:
    system: str
    packages: dict[str, str]
    gpus: list[str]
    unusable: dict[str, str]
    """Why each GPU runtime that cannot be used here cannot, and the fix."""
    clashes: list[str]


def diagnose(card: int = 0) -> Diagnosis:
    packages = {}
    for name in sorted(_OF_INTEREST):
        for distribution in metadata.distributions(name=name):
            packages[name] = distribution.version
    unusable: dict[str, str] = {
        runtime: f"{problem.cause}. {problem.fix}"
        for runtime in GPU_RUNTIMES
        if (problem := cuda_problem(f"cuda:{card}", runtime))
    }
    if "onnxruntime" not in unusable and (missing := missing_onnxruntime_library()):
        unusable["onnxruntime"] = f"{missing}. Install a PyTorch build for the same CUDA release"
    together = ([name for name in rivals if name in packages] for rivals in _RIVALS)
    return Diagnosis(
        system=f"SignSight {VERSION}, Python {platform.python_version()}, {platform.system()} "
        f"{platform.machine()}, {usable_cores()} cores",
        packages=packages,
        gpus=[] if "torch" in unusable else _gpus(),
        unusable=unusable,
        clashes=[
            f"{' and '.join(names)} overwrite each other: uninstall all, then install one"
            for names in together
            if len(names) > 1
        ],
    )


def missing_onnxruntime_library() -> str | None:
    """The first library that the CUDA provider links and that cannot be found."""
    spec = util.find_spec("onnxruntime")
    if sys.platform != "linux" or spec is None or spec.origin is None:
        return None
    provider = Path(spec.origin).parent / "capi" / "libonnxruntime_providers_cuda.so"
    if not provider.exists():
        return None
    # The provider cannot be loaded outside a session, so the names inside it are tried instead.
    with provider.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        needs = re.findall(rb"\0(lib(?:cu|nv)\w+\.so\.\d+)(?=\0)", data)
    for library in dict.fromkeys(need.decode() for need in needs):
        if library.startswith("libnvrtc"):  # tried under several releases' names, and optional
            continue
        try:
            ctypes.CDLL(library)
        except OSError:
            return f"ONNX Runtime's CUDA provider needs {library}, which cannot be loaded"
    return None


def _gpus() -> list[str]:
    cuda = import_module("torch").cuda
    cards = map(cuda.get_device_properties, range(cuda.device_count()))
    return [
        f"cuda:{number} {card.name}, {card.total_memory / 2**30:.0f} GiB"
        for number, card in enumerate(cards)
    ]
