"""Resizing and cropping on the device, sampled where `signsight_models.resampling` samples."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from signsight_models.canvas import Size
from signsight_models.detection import Box, Floats
from signsight_models.geometry import as_boxes
from signsight_models.resampling import halvings


def resize(frames: Tensor, size: Size) -> Tensor:
    """uint8 (n, 3, height, width) to uint8 (n, size.height, size.width, 3)."""
    scaled = frames.half() if frames.is_cuda else frames.float()
    for width, height in (*halvings(Size(frames.shape[3], frames.shape[2]), size), size):
        scaled = functional.interpolate(scaled, (height, width), mode="bilinear")
    return scaled.round().byte().permute(0, 2, 3, 1)


def cut_crops(
    stack: Tensor, indices: Sequence[int], boxes: Sequence[Box], side: int, samples: int
) -> Tensor:
    """Each box, from the frame at its index, as uint8 (n, side, side, 3).

    Only the sampled pixels are gathered. `grid_sample` would need whole frames as floats.
    """
    corners, count = as_boxes(boxes), len(boxes)
    across = _taps(corners[:, 0], corners[:, 2], side * samples, stack.shape[3])
    down = _taps(corners[:, 1], corners[:, 3], side * samples, stack.shape[2])
    xs, x_weights, ys, y_weights = torch.from_numpy(np.stack([*across, *down])).to(stack.device)
    frames = torch.tensor(indices, device=stack.device)[:, None, None]
    gathered = stack.permute(0, 2, 3, 1)[frames, ys.long()[:, :, None], xs.long()[:, None]]
    weighted = gathered * (y_weights[:, :, None] * x_weights[:, None])[..., None]
    summed: Tensor = weighted.reshape(count, side, 2 * samples, side, 2 * samples, 3).sum(
        dim=(2, 4)
    )
    return (summed / samples**2).round().byte()


def _taps(low: Floats, high: Floats, count: int, limit: int) -> tuple[Floats, Floats]:
    """The two pixels around each of `count` sample points, and their weights, along one axis."""
    steps = (np.arange(count, dtype=np.float32) + 0.5) / count
    points = low[:, None] + (high - low)[:, None] * steps - 0.5
    before = np.floor(points)
    pixels = np.stack([before, before + 1], axis=2).clip(0, limit - 1)
    weights = np.stack([before + 1 - points, points - before], axis=2)
    return pixels.reshape(len(low), -1), weights.reshape(len(low), -1)
