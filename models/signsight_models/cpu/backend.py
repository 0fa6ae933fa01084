"""Pixel operations on NumPy arrays."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from signsight_core.detection import Box, Floats, Pixels, Size
from signsight_core.errors import FrameError
from signsight_core.media.pictures import decode_picture
from signsight_core.media.planes import Decoded, OnDevice, Planes
from signsight_core.media.resampling import PADDING_GREY, cut_crop, resize
from signsight_core.media.video_frames import PacketDecoder
from signsight_models.backend import Found, Network
from signsight_models.canvas import Placement
from signsight_models.visibility import measure_on_cpu


class CpuBackend:
    open_video = PacketDecoder

    def __init__(self, finder: Network, reader: Network | None = None) -> None:
        self._finder, self._reader = finder, reader

    def load(self, sources: Sequence[bytes | Decoded | OnDevice]) -> list[Decoded | FrameError]:
        return [load_on_cpu(source) for source in sources]

    def region(self, frame: Decoded, left: int, top: int, right: int, bottom: int) -> Pixels:
        if isinstance(frame, Planes):
            return frame.region(left, top, right, bottom)
        return frame[top:bottom, left:right]

    def size(self, frame: Decoded) -> Size:
        return Size(frame.shape[1], frame.shape[0])

    def find(
        self, frames: Sequence[Decoded], placements: Sequence[Placement], *, visibility: bool
    ) -> Found:
        canvases = draw_canvases(frames, placements)
        measures = measure_on_cpu(canvases, [p.scaled for p in placements]) if visibility else None
        return Found(self._finder(canvases), measures)

    def read(self, crops: Sequence[tuple[Decoded, Box]], side: int) -> Floats:
        if self._reader is None:
            raise RuntimeError("a one-stage model has no reader")
        return self._reader(np.stack([_crop(frame, box, side) for frame, box in crops]))


def load_on_cpu(source: bytes | Decoded | OnDevice) -> Decoded | FrameError:
    try:
        return decode_picture(source) if isinstance(source, bytes) else cast(Decoded, source)
    except FrameError as error:
        return error


def draw_canvases(frames: Sequence[Decoded], placements: Sequence[Placement]) -> Pixels:
    shape = placements[0].canvas
    stack = np.empty((len(frames), shape.height, shape.width, 3), np.uint8)
    for canvas, frame, (_, (width, height)) in zip(stack, frames, placements, strict=True):
        if isinstance(frame, Planes):
            frame.scale_into(canvas[:height, :width])
        else:
            resize(frame, width, height, into=canvas[:height, :width])
        canvas[height:] = canvas[:, width:] = PADDING_GREY
    return stack


def _crop(frame: Decoded, box: Box, side: int) -> Pixels:
    return frame.crop(box, side) if isinstance(frame, Planes) else cut_crop(frame, box, side)
