"""Gets frames onto the device, JPEG as its compressed bytes."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torchvision.io import ImageReadMode, decode_jpeg

from signsight_core.errors import FrameError
from signsight_core.media.pictures import is_flawless_jpeg
from signsight_core.media.planes import Decoded, Planes
from signsight_models.cpu.backend import load_on_cpu
from signsight_models.gpu.jpeg_vetting import suits_nvjpeg

log = logging.getLogger(__name__)

# Its successor, TorchCodec, is not on the GPU hosts that have only PyTorch and torchvision.
warnings.filterwarnings("ignore", category=DeprecationWarning, module="torchvision.io.image")
# The tensors that wrap a message's bytes are only ever read.
warnings.filterwarnings("ignore", message="The given (buffer|NumPy array) is not writable")


@dataclass(frozen=True, slots=True)
class DeviceFrame:
    stack: Tensor
    """A batch's frames of this size, as contiguous uint8 (frames, 3, height, width)."""
    index: int


def load_frames(
    sources: Sequence[bytes | Decoded], device: torch.device, checkers: Executor | None
) -> list[DeviceFrame | FrameError]:
    """Where a scan is damaged, nvJPEG says nothing and leaves an earlier frame's pixels.

    They may be another camera's. So `checkers` read each scan on the CPU meanwhile.
    """
    plain = {n: s for n, s in enumerate(sources) if isinstance(s, bytes) and suits_nvjpeg(s)}
    files = list(plain.values())
    verdicts = checkers.map(is_flawless_jpeg, files) if checkers else [True] * len(files)
    outcomes = zip(plain, _decode_jpegs(files, device), verdicts, strict=True)
    decoded = {place: frame for place, frame, is_flawless in outcomes if is_flawless}
    loaded: dict[int, DeviceFrame | FrameError] = {}
    by_size: dict[torch.Size, dict[int, Tensor]] = defaultdict(dict)
    for place, source in enumerate(sources):
        # The CPU's decoder takes the rest, so rotation and refusals are the same on both paths.
        on_device = decoded.get(place)
        frame = _upload(source, device) if on_device is None else on_device
        if isinstance(frame, FrameError):
            loaded[place] = frame
        else:
            by_size[frame.shape][place] = frame
    for group in by_size.values():
        stack = torch.stack(list(group.values())).contiguous()
        loaded.update((place, DeviceFrame(stack, index)) for index, place in enumerate(group))
    return [loaded[place] for place in range(len(sources))]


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


def _upload(source: bytes | Decoded, device: torch.device) -> Tensor | FrameError:
    frame = load_on_cpu(source)
    if isinstance(frame, FrameError):
        return frame
    pixels = frame.pixels() if isinstance(frame, Planes) else frame
    return torch.from_numpy(np.ascontiguousarray(pixels)).to(device).permute(2, 0, 1)
