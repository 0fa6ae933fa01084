"""Measures how well a camera sees, on a few lines of the finder's canvas.

`measure` serves NumPy and PyTorch alike. Its shapes are fixed, so a CUDA graph can hold it.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from signsight_core.detection import Floats, Pixels, Size, Visibility

Array = TypeVar("Array", bound=Any)

LINES = 24
HEIGHTS = np.linspace(0.15, 0.8, LINES)
"""As shares of the frame's. Above and below are the bonnet and a dashcam's own captions."""
GREEN = 1
"""The channel that is measured. It is most of a pixel's brightness."""

_STEPS = (1, 3, 9)  # pixels between the samples of a second difference
_MARGIN = max(_STEPS)
_LIT = 40  # of 255
_FAINT = 4.0  # the energy of edges that are too weak to judge


def measure(lines: Array, is_filled: Array) -> list[Array]:
    """Columns for `as_visibility`, from float `lines` shaped (frames, LINES, the canvas's width).

    `is_filled` is shaped (frames, 1, that width), and is 0 or false on the canvas's padding.
    """
    middle, weights = lines[..., _MARGIN:-_MARGIN], is_filled[..., 2 * _MARGIN :]
    levels, end = middle * weights, lines.shape[-1] - _MARGIN
    twice, sums = levels + levels, [(levels > _LIT).sum((1, 2))[:, None]]
    for step in _STEPS:
        left, right = (lines[..., _MARGIN + by : end + by] for by in (-step, step))
        bends = left + right  # then in place, since new arrays cost more than the arithmetic
        bends *= weights
        bends -= twice
        row = bends.reshape(len(bends), 1, -1)
        sums.append((row @ row.mT)[:, 0])
    return [*sums, levels.sum(2)]


def measure_on_cpu(canvases: Pixels, sizes: Sequence[Size]) -> Floats:
    """`sizes` are those of the frames as they are drawn on the canvases."""
    widths, heights = np.array(sizes).T[..., None]
    frames, rows = np.arange(len(canvases))[:, None], (heights * HEIGHTS).astype(int)
    lines = canvases[frames, rows, :, GREEN].astype(np.float32)
    is_filled = (np.arange(lines.shape[-1]) < widths[..., None]).astype(np.float32)
    return np.concatenate(measure(lines, is_filled), axis=1, dtype=np.float32)


def as_visibility(measures: Floats, width: int) -> Visibility:
    """From one frame's row of measures, and its width on the canvas."""
    means = measures / max(1, width - 2 * _MARGIN)
    lit, finest, fine, coarse = (means[:4] / LINES).tolist()
    # Sensor noise adds the same energy at every step, so it drops out of these differences.
    sharpness = max(0, fine - finest) / (max(coarse, fine) - min(finest, fine) + finest + _FAINT)
    return Visibility(lit, sharpness, tuple(means[4:].tolist()))
