"""Box arithmetic. A box is x1, y1, x2, y2; several are a float array shaped (n, 4)."""

import math
from collections.abc import Iterable

import numpy as np

from signsight_core.detection import Box, Floats

_CROP_MARGIN = 0.15


def as_boxes(boxes: Iterable[Box]) -> Floats:
    return np.array(list(boxes), np.float32).reshape(-1, 4)


def sides(boxes: Floats) -> Floats:
    """Width and height of each box, shaped (n, 2)."""
    return boxes[:, 2:] - boxes[:, :2]


def pairwise_iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union, shaped (len(first), len(second))."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    shared = np.maximum(high - low, 0).prod(axis=2)
    union = sides(first).prod(axis=1)[:, None] + sides(second).prod(axis=1) - shared
    iou: Floats = shared / np.maximum(union, 1e-9)
    return iou


def shared_area(first: Box, second: Box) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return max(0, width) * max(0, height)


def overlap_of_smaller(first: Box, second: Box) -> float:
    """The share of the smaller box that lies inside the other."""
    shared = shared_area(first, second)
    return shared and shared / min(shared_area(first, first), shared_area(second, second))


def widen(box: Box, margin: float) -> Box:
    """Add `margin` of the box's own size on every side."""
    x1, y1, x2, y2 = box
    across, down = (x2 - x1) * margin, (y2 - y1) * margin
    return x1 - across, y1 - down, x2 + across, y2 + down


def crop_region(box: Box) -> tuple[int, int, int, int]:
    """What a detection's `crop` shows. The frame may end before its right or lower edge."""
    x1, y1, x2, y2 = widen(box, _CROP_MARGIN)
    return max(0, math.floor(x1)), max(0, math.floor(y1)), math.ceil(x2), math.ceil(y2)


def within_crop(box: Box) -> Box:
    """A detection's box in the pixels of its `crop`."""
    left, top, _, _ = crop_region(box)
    return box[0] - left, box[1] - top, box[2] - left, box[3] - top
