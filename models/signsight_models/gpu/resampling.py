"""Resizing and cropping on the device, sampled where `signsight_core.media.resampling` samples."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from signsight_core.detection import Floats, Size
from signsight_core.media.resampling import halvings


def resize(frames: Tensor, size: Size) -> Tensor:
    """uint8 (n, 3, height, width) to whole numbers shaped (n, size.height, size.width, 3)."""
    scaled = frames.half() if frames.is_cuda else frames.float()
    for width, height in (*halvings(Size(frames.shape[3], frames.shape[2]), size), size):
        scaled = functional.interpolate(scaled, (height, width), mode="bilinear")
    return scaled.round_().permute(0, 2, 3, 1)


def cut_crops(
    stack: Tensor, indices: Sequence[int], boxes: Floats, side: int, samples: Sequence[int]
) -> Tensor:
    """Each box, from the frame at its index, as whole numbers shaped (n, side, side, 3).

    Only the sampled pixels are gathered. `grid_sample` would need whole frames as floats.
    """
    count, (height, width) = len(boxes), stack.shape[2:]
    (xs, ys), weights = _taps(boxes.T[:2], boxes.T[2:], side, np.array(samples))
    rows = ys.clip(0, height - 1) * width + np.array(indices)[:, None] * (3 * height * width)
    offsets = upload(np.stack([rows, xs.clip(0, width - 1)]), stack.device)
    x_weights, y_weights = upload(weights, stack.device)
    # Each offset is a red value's place, and green and blue lie a plane and two planes on.
    by_offset = stack.as_strided((stack.numel() - 2 * height * width, 3), (1, height * width))
    gathered = by_offset[offsets[0].unsqueeze(2) + offsets[1].unsqueeze(1)]
    weighted = gathered * (y_weights.view(count, -1, 1, 1) * x_weights.view(count, 1, -1, 1))
    taps = xs.shape[1] // side
    crops: Tensor = weighted.view(count, side, taps, side, taps, 3).sum(dim=(2, 4))
    return crops.round_()


def upload(values: NDArray[np.generic], device: torch.device) -> Tensor:
    """Without waiting for the device. The driver has copied `values` by the time it returns."""
    return torch.from_numpy(values).to(device, non_blocking=True)


def _taps(
    low: Floats, high: Floats, side: int, samples: NDArray[np.int64]
) -> tuple[NDArray[np.int64], Floats]:
    """The pixels that make each crop and their weights, both shaped (axes, crops, taps).

    Every crop gets as many as the one that needs most, and its spare ones weigh nothing.
    """
    turns, each = np.arange(samples.max()), samples[:, None, None]
    steps = ((np.arange(side)[:, None] + (turns + 0.5) / each) / side).astype(np.float32)
    points = low[..., None, None] + (high - low)[..., None, None] * steps - 0.5
    before = np.floor(points)
    shares = ((turns < each) / each).astype(np.float32)
    after = (points - before) * shares
    pixels = np.stack([before, before + 1], axis=-1).astype(np.int64)
    weights = np.stack([shares - after, after], axis=-1)
    return pixels.reshape(*low.shape, -1), weights.reshape(*low.shape, -1)
