"""Finds out whether a GPU can be used, and if not, why."""

import ctypes
import os
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from signsight_core.errors import SignSightError
from signsight_models import libraries

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_BLOCKING_SYNC = 4  # CU_CTX_SCHED_BLOCKING_SYNC
_USE_THE_CPU = "or use --device cpu"
_NEEDS = {"torch": "gpu", "torchvision": "gpu", "triton": "gpu", "onnx": "gpu"}


class DeviceError(SignSightError):
    """The device that was asked for cannot be used."""


class Problem(NamedTuple):
    cause: str
    fix: str


def cuda_problem(device: str, runtime: str) -> Problem | None:
    """Asks the driver first, which spares a machine without one the import of PyTorch."""
    return _driver_problem(int(device.partition(":")[2])) or library_problem(runtime)


def evident_cuda_problem(device: str, runtime: str) -> Problem | None:
    """For a process that will not use the card itself, and so need not import PyTorch."""
    if problem := _driver_problem(int(device.partition(":")[2])):
        return problem
    return None if all(map(find_spec, [*_NEEDS, runtime])) else library_problem(runtime)


def card_count() -> int:
    """This and the next two are for once the driver is known to work."""
    count = ctypes.c_int()
    ctypes.CDLL(_DRIVER).cuDeviceGetCount(ctypes.byref(count))
    return count.value


def card_memory(card: int) -> int:
    size = ctypes.c_size_t()
    ctypes.CDLL(_DRIVER).cuDeviceTotalMem_v2(ctypes.byref(size), card)
    return size.value


def sleep_while_waiting(card: int) -> None:
    """By default, each thread of this process that waits for the card spins on a core."""
    ctypes.CDLL(_DRIVER).cuDevicePrimaryCtxSetFlags_v2(card, _BLOCKING_SYNC)


def _driver_problem(card: int) -> Problem | None:
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        fix = f"Install it (in a container, pass --gpus all), {_USE_THE_CPU}"
        return Problem("there is no NVIDIA driver", fix)
    count = ctypes.c_int()
    if status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        fix = f"Check nvidia-smi and CUDA_VISIBLE_DEVICES, {_USE_THE_CPU}"
        return Problem(f"the NVIDIA driver offers no GPU (CUDA error {status})", fix)
    if card >= count.value:
        fix = "Cards are numbered from 0"
        return Problem(f"there is no card {card} among the {count.value} that are visible", fix)
    return None


def library_problem(runtime: str) -> Problem | None:
    libraries.configure()
    needs = _NEEDS | {runtime: "tensorrt" if runtime == "tensorrt" else "gpu"}
    for module, extra in needs.items():
        try:
            import_module(module)
        except (ImportError, OSError, RuntimeError) as error:
            fix = f'In the SignSight checkout, run: pip install ".[{extra}]"'
            return Problem(f"{module} does not load ({error})", fix)
    if runtime == "onnxruntime":
        providers = import_module(runtime).get_available_providers()
        if "CUDAExecutionProvider" not in providers:
            fix = "Replace the onnxruntime wheel with onnxruntime-gpu, or use --runtime torch"
            return Problem("this ONNX Runtime has no CUDA provider", fix)
    torch = import_module("torch")
    if not torch.cuda.is_available():
        built = f"is built for CUDA {torch.version.cuda}" if torch.version.cuda else "has no CUDA"
        fix = "Install a PyTorch build that suits the driver, or update the driver"
        return Problem(f"PyTorch {built} and cannot use a GPU here", fix)
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        fix = "Install gcc and Python's headers (on Debian: apt install gcc python3-dev)"
        return Problem("Triton needs a C compiler, and there is none", fix)
    return None
