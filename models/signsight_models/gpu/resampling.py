"""One kernel scales frames onto canvases and cuts crops, from frames of any size and layout.

It samples where `signsight_core.media.resampling` does, and converts only those samples to RGB.
"""

import threading

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.runtime.interpreter import InterpretedFunction

from signsight_core.media.resampling import MOST_SAMPLES, PADDING_GREY
from signsight_models.gpu.frames import ROW_LENGTH

CUT_LENGTH = 8
"""A cut is its frame's index, its box, the width and height that it fills, and its samples."""

_PIXELS_A_BLOCK = 256
_INTERPRETING = threading.Lock()  # Triton's interpreter keeps its state in globals


def _resample(
    frames: tl.tensor,
    cuts: tl.tensor,
    out: tl.tensor,
    width: tl.tensor,
    height: tl.tensor,
    ROW: tl.constexpr,
    CUT: tl.constexpr,
    GREY: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    cut = cuts + tl.program_id(1) * CUT
    frame = frames + tl.load(cut).to(tl.int32) * ROW
    # The box, in shares of the frame, which are the same for every channel.
    left = (tl.load(cut + 1) / tl.load(frame)).to(tl.float32)
    top = (tl.load(cut + 2) / tl.load(frame + 1)).to(tl.float32)
    right = (tl.load(cut + 3) / tl.load(frame)).to(tl.float32)
    bottom = (tl.load(cut + 4) / tl.load(frame + 1)).to(tl.float32)
    columns, rows = tl.load(cut + 5).to(tl.int32), tl.load(cut + 6).to(tl.int32)
    samples = tl.load(cut + 7).to(tl.int32)
    step_x, step_y = (right - left) / (columns * samples), (bottom - top) / (rows * samples)

    pixel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    column, row = pixel % width, pixel // width
    is_filled = (column < columns) & (row < rows)
    mixing = frame + 17
    red = tl.full([BLOCK], 0.5, tl.float32) + tl.load(mixing + 3).to(tl.float32)
    green = tl.full([BLOCK], 0.5, tl.float32) + tl.load(mixing + 7).to(tl.float32)
    blue = tl.full([BLOCK], 0.5, tl.float32) + tl.load(mixing + 11).to(tl.float32)
    for number in tl.static_range(3):
        channel = frame + 2 + 5 * number
        origin = tl.load(channel).to(tl.int64).to(tl.pointer_type(tl.uint8))
        across, down = tl.load(channel + 1).to(tl.int32), tl.load(channel + 2).to(tl.int32)
        wide, high = tl.load(channel + 3).to(tl.float32), tl.load(channel + 4).to(tl.float32)
        total = tl.full([BLOCK], 0, tl.float32)
        sample = samples * 0
        while sample < samples * samples:
            x = (left + (column * samples + sample % samples + 0.5) * step_x) * wide - 0.5
            y = (top + (row * samples + sample // samples + 0.5) * step_y) * high - 0.5
            # Past the edge, the edge repeats. This also keeps every read inside the frame.
            x, y = tl.minimum(tl.maximum(x, 0), wide - 1), tl.minimum(tl.maximum(y, 0), high - 1)
            x0, y0 = x.to(tl.int32), y.to(tl.int32)
            corner = origin + x0 * across + y0 * down
            to_right, to_below = tl.where(x > x0, across, 0), tl.where(y > y0, down, 0)
            upper = tl.load(corner, is_filled, 0).to(tl.float32)
            upper += (tl.load(corner + to_right, is_filled, 0) - upper) * (x - x0)
            lower = tl.load(corner + to_below, is_filled, 0).to(tl.float32)
            lower += (tl.load(corner + to_below + to_right, is_filled, 0) - lower) * (x - x0)
            total += upper + (lower - upper) * (y - y0)
            sample += 1
        total /= samples * samples
        red += total * tl.load(mixing + number).to(tl.float32)
        green += total * tl.load(mixing + 4 + number).to(tl.float32)
        blue += total * tl.load(mixing + 8 + number).to(tl.float32)
    target = out + (tl.program_id(1).to(tl.int64) * width * height + pixel) * 3
    for number in tl.static_range(3):
        level = red if number == 0 else green if number == 1 else blue
        level = tl.where(is_filled, tl.minimum(tl.maximum(level, 0), 255), GREY)
        tl.store(target + number, level.to(tl.uint8), row < height)


KERNEL = triton.jit(_resample, do_not_specialize=["width", "height"])
CONSTANTS = {"ROW": ROW_LENGTH, "CUT": CUT_LENGTH, "GREY": PADDING_GREY}
_INTERPRETED = InterpretedFunction(_resample)


def resample(frames: Tensor, cuts: Tensor, out: Tensor) -> None:
    """Draws each cut in the top left corner of its picture in `out`, and pads the rest.

    `frames` holds `DeviceFrame.row`s. Both tables are float64, which holds an address exactly.
    """
    count, height, width, _ = out.shape
    if out.is_cuda:
        grid = triton.cdiv(width * height, _PIXELS_A_BLOCK), count
        KERNEL[grid](frames, cuts, out, width, height, **CONSTANTS, BLOCK=_PIXELS_A_BLOCK)
        return
    block = min(2**16, triton.next_power_of_2(width * height))
    interpreted = _INTERPRETED[triton.cdiv(width * height, block), 1]
    with _INTERPRETING:
        for cut, picture in zip(cuts, out, strict=True):
            if cut[3] > cut[1]:  # an empty box only fills a batch, and each cut is slow here
                interpreted(frames, cut, picture, width, height, **CONSTANTS, BLOCK=block)


def crop_cuts(indices: Tensor, boxes: Tensor, side: int) -> Tensor:
    """The cuts that stretch each box to a square, with as many samples as `samples_for` gives."""
    longest = (boxes[:, 2:] - boxes[:, :2]).amax(dim=1, keepdim=True)
    samples = (longest / side - 0.25).ceil().clamp(1, MOST_SAMPLES)
    return torch.cat([indices[:, None], boxes, torch.full_like(boxes[:, :2], side), samples], dim=1)
