"""Pixel operations on the device. Only boxes, scores and requested crops come back from it.

Every call into PyTorch gives up the GIL, and every wait for the device may give up the card to
another replica. So a batch makes few calls, and waits once for each network.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch

from signsight_core.cores import usable_cores
from signsight_core.detection import Box, Floats, Pixels, Size
from signsight_core.errors import FrameError
from signsight_core.geometry import as_boxes
from signsight_core.media.planes import Decoded
from signsight_core.media.resampling import PADDING_GREY, samples_for
from signsight_models.canvas import Placement
from signsight_models.engine import Engine
from signsight_models.gpu.frames import DeviceFrame, load_frames
from signsight_models.gpu.network import DeviceNetwork
from signsight_models.gpu.resampling import cut_crops, resize
from signsight_models.grouping import places_by

_FEW_SAMPLES, _FEW_CROPS = 2, 8
_MOST_SAMPLES_AT_ONCE = 2048  # in crops of one sample a pixel; it bounds the memory


class DeviceBackend:
    def __init__(
        self, engine: Engine, finder: DeviceNetwork, reader: DeviceNetwork | None = None
    ) -> None:
        self._device, self._finder, self._reader = torch.device(engine.device), finder, reader
        self._checkers = (
            None if engine.trusts_jpeg else ThreadPoolExecutor(usable_cores(), "signsight-jpeg")
        )
        self._thread = threading.local()

    def load(self, sources: Sequence[bytes | Decoded]) -> list[DeviceFrame | FrameError]:
        with self._own_stream():
            return load_frames(sources, self._device, self._checkers)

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
            filled = 0
            for places in groups:
                stack, size = frames[places[0]].stack, placements[places[0]].scaled
                indices = [frames[place].index for place in places]
                if indices != list(range(len(stack))):
                    stack = stack[indices]
                room = canvases[filled : filled + len(places), : size.height, : size.width]
                room.copy_(resize(stack, size))
                filled += len(places)
            return _in_first_order(self._finder(canvases), groups)

    def read(self, crops: Sequence[tuple[DeviceFrame, Box]], side: int) -> Floats:
        if self._reader is None:
            raise RuntimeError("a one-stage model has no reader")
        frames, boxes = [frame for frame, _ in crops], as_boxes(box for _, box in crops)
        samples = [samples_for(box, side) for _, box in crops]
        groups = _crop_groups(frames, samples)
        with self._own_stream():
            cut = [
                cut_crops(
                    frames[places[0]].stack,
                    [frames[place].index for place in places],
                    boxes[places],
                    side,
                    [samples[place] for place in places],
                )
                for places in groups
            ]
            odds = self._reader(torch.cat(cut) if len(cut) > 1 else cut[0])
        return _in_first_order(odds, groups)

    def _own_stream(self) -> AbstractContextManager[object]:
        """Each thread queues its work apart, so one batch decodes while another is examined."""
        if self._device.type != "cuda":
            return nullcontext()
        if not hasattr(self._thread, "stream"):
            self._thread.stream = torch.cuda.Stream(self._device)  # type: ignore[no-untyped-call]
        return torch.cuda.stream(self._thread.stream)


def _crop_groups(frames: Sequence[DeviceFrame], samples: Sequence[int]) -> list[list[int]]:
    """A group costs a dozen calls, and as much work for each of its crops as for its largest."""
    groups = []
    for places in places_by(
        (id(frame.stack), count > _FEW_SAMPLES and len(frames) > _FEW_CROPS)
        for frame, count in zip(frames, samples, strict=True)
    ):
        most = _MOST_SAMPLES_AT_ONCE // max(samples[place] for place in places) ** 2
        groups += [places[start : start + most] for start in range(0, len(places), most)]
    return groups


def _in_first_order(answers: Floats, groups: list[list[int]]) -> Floats:
    return answers[np.argsort(np.concatenate(groups))]
