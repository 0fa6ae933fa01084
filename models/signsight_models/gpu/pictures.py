"""Gets pictures onto the device, JPEG as its compressed bytes."""

import logging
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor

import torch
from torch import Tensor
from torchvision.io import ImageReadMode, decode_jpeg

from signsight_core.errors import FrameError
from signsight_core.media.pictures import is_flawless_jpeg
from signsight_core.media.planes import Decoded, OnDevice
from signsight_models.cpu.backend import load_on_cpu
from signsight_models.gpu.frames import DeviceFrame, rgb_frame, upload
from signsight_models.gpu.jpeg_vetting import suits_nvjpeg

log = logging.getLogger(__name__)

# Its successor, TorchCodec, is not on the GPU hosts that have only PyTorch and torchvision.
warnings.filterwarnings("ignore", category=DeprecationWarning, module="torchvision.io.image")
# The tensors that wrap a message's bytes are only ever read.
warnings.filterwarnings("ignore", message="The given (buffer|NumPy array) is not writable")


def load_frames(
    sources: Sequence[bytes | Decoded | OnDevice], device: torch.device, checkers: Executor | None
) -> list[DeviceFrame | FrameError]:
    """Where a scan is damaged, nvJPEG says nothing and leaves an earlier frame's pixels.

    They may be another camera's. So `checkers` read each scan on the CPU meanwhile.
    """
    plain = {n: s for n, s in enumerate(sources) if isinstance(s, bytes) and suits_nvjpeg(s)}
    files = list(plain.values())
    verdicts = checkers.map(is_flawless_jpeg, files) if checkers else [True] * len(files)
    outcomes = zip(plain, _decode_jpegs(files, device), verdicts, strict=True)
    decoded = {
        place: rgb_frame(planes)
        for place, planes, is_flawless in outcomes
        if is_flawless and planes is not None
    }
    # The CPU's decoder takes the rest, so rotation and refusals are the same on both paths.
    return [decoded.get(place) or _upload(source, device) for place, source in enumerate(sources)]


def _decode_jpegs(files: list[bytes], device: torch.device) -> list[Tensor | None]:
    """None for each that nvJPEG refuses. One bad file fails a whole call, so halves are retried."""
    if not files:
        return []
    try:
        encoded = [torch.frombuffer(file, dtype=torch.uint8) for file in files]
        return list(decode_jpeg(encoded, ImageReadMode.RGB, device))
    except RuntimeError as error:
        if len(files) == 1:
            log.warning("The device's decoder refused a JPEG, so the CPU's takes it: %s", error)
            return [None]
        half = len(files) // 2
        return _decode_jpegs(files[:half], device) + _decode_jpegs(files[half:], device)


def _upload(source: bytes | Decoded | OnDevice, device: torch.device) -> DeviceFrame | FrameError:
    if isinstance(source, DeviceFrame):
        return source
    frame = load_on_cpu(source)
    return frame if isinstance(frame, FrameError) else upload(frame, device)
