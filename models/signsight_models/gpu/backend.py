"""Pixel operations on the device. Only boxes, scores and requested crops come back from it."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch

from signsight_models.canvas import Placement, Size
from signsight_models.detection import Box, Floats, Pixels
from signsight_models.errors import FrameError
from signsight_models.gpu.frames import DeviceFrame, load_frames
from signsight_models.gpu.network import DeviceNetwork
from signsight_models.gpu.resampling import cut_crops, resize
from signsight_models.grouping import places_by
from signsight_models.planes import Decoded
from signsight_models.resampling import PADDING_GREY, samples_for


class DeviceBackend:
    def __init__(
        self, device: torch.device, finder: DeviceNetwork, reader: DeviceNetwork | None = None
    ) -> None:
        self._device, self._finder, self._reader = device, finder, reader
        self._thread = threading.local()

    def load(self, sources: Sequence[bytes | Decoded]) -> list[DeviceFrame | FrameError]:
        with self._own_stream():
            return load_frames(sources, self._device)

    def size(self, frame: DeviceFrame) -> Size:
        return Size(frame.stack.shape[3], frame.stack.shape[2])

    def region(self, frame: DeviceFrame, left: int, top: int, right: int, bottom: int) -> Pixels:
        with self._own_stream():
            part = frame.stack[frame.index, :, top:bottom, left:right]
            pixels: Pixels = part.permute(1, 2, 0).contiguous().cpu().numpy()
        return pixels

    def find(self, frames: Sequence[DeviceFrame], placements: Sequence[Placement]) -> Floats:
        canvas = placements[0].canvas
        groups = places_by(id(frame.stack) for frame in frames)
        with self._own_stream():
            shape = len(frames), canvas.height, canvas.width, 3
            canvases = torch.full(shape, PADDING_GREY, dtype=torch.uint8, device=self._device)
            for places in groups:
                stack, size = frames[places[0]].stack, placements[places[0]].scaled
                scaled = resize(stack[[frames[place].index for place in places]], size)
                canvases[places, : size.height, : size.width] = scaled
            return self._finder(canvases)

    def read(self, crops: Sequence[tuple[DeviceFrame, Box]], side: int) -> Floats:
        if self._reader is None:
            raise RuntimeError("a one-stage model has no reader")
        groups = places_by((id(frame.stack), samples_for(box, side)) for frame, box in crops)
        with self._own_stream():
            cut = torch.empty((len(crops), side, side, 3), dtype=torch.uint8, device=self._device)
            for places in groups:
                frames, boxes = zip(*(crops[place] for place in places), strict=True)
                indices, samples = [frame.index for frame in frames], samples_for(boxes[0], side)
                cut[places] = cut_crops(frames[0].stack, indices, boxes, side, samples)
            return self._reader(cut)

    def _own_stream(self) -> AbstractContextManager[object]:
        """Each thread queues its work apart, so one batch decodes while another is examined."""
        if self._device.type != "cuda":
            return nullcontext()
        if not hasattr(self._thread, "stream"):
            self._thread.stream = torch.cuda.Stream(self._device)  # type: ignore[no-untyped-call]
        return torch.cuda.stream(self._thread.stream)
