"""Pixel operations on NumPy arrays."""

from collections.abc import Sequence

import numpy as np

from signsight_models.backend import Network
from signsight_models.canvas import Placement, Size
from signsight_models.decoding import decode_picture
from signsight_models.detection import Box, Floats, Pixels
from signsight_models.errors import FrameError
from signsight_models.resampling import PADDING_GREY, cut_crop, resize


class CpuBackend:
    def __init__(self, finder: Network, reader: Network | None = None) -> None:
        self._finder, self._reader = finder, reader

    def load(self, sources: Sequence[bytes | Pixels]) -> list[Pixels | FrameError]:
        return [load_on_cpu(source) for source in sources]

    def region(self, frame: Pixels, left: int, top: int, right: int, bottom: int) -> Pixels:
        return frame[top:bottom, left:right]

    def size(self, frame: Pixels) -> Size:
        return Size(frame.shape[1], frame.shape[0])

    def find(self, frames: Sequence[Pixels], placements: Sequence[Placement]) -> Floats:
        return self._finder(draw_canvases(frames, placements))

    def read(self, crops: Sequence[tuple[Pixels, Box]], side: int) -> Floats:
        if self._reader is None:
            raise RuntimeError("a one-stage model has no reader")
        return self._reader(np.stack([cut_crop(frame, box, side) for frame, box in crops]))


def load_on_cpu(source: bytes | Pixels) -> Pixels | FrameError:
    try:
        return decode_picture(source) if isinstance(source, bytes) else source
    except FrameError as error:
        return error


def draw_canvases(frames: Sequence[Pixels], placements: Sequence[Placement]) -> Pixels:
    shape = placements[0].canvas
    stack = np.empty((len(frames), shape.height, shape.width, 3), np.uint8)
    for canvas, frame, (_, (width, height)) in zip(stack, frames, placements, strict=True):
        resize(frame, width, height, into=canvas[:height, :width])
        canvas[height:] = canvas[:, width:] = PADDING_GREY
    return stack
