"""The cascade's pixel work on a device. Only boxes, scores and requested crops come back from it.

Every call into PyTorch gives up the GIL, and every wait for the device may give up the card to
another process. So a batch of video frames is one launch and one wait. Measuring its visibility
is a second launch before that wait, so it costs nothing unless it is asked for.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import numpy as np
import torch

from signsight_core.cores import usable_cores
from signsight_core.detection import Box, Floats, Pixels, Size
from signsight_core.errors import FrameError
from signsight_core.media.planes import Decoded, OnDevice
from signsight_core.media.resampling import halvings
from signsight_core.media.video_format import VideoFormat
from signsight_core.media.video_frames import PacketDecoder
from signsight_models.backend import Found
from signsight_models.canvas import Placement
from signsight_models.engine import Engine
from signsight_models.gpu.frames import DeviceFrame, upload
from signsight_models.gpu.passes import Finding, Measuring, Reading
from signsight_models.gpu.pictures import load_frames
from signsight_models.gpu.recording import Queue, Recording
from signsight_models.gpu.resampling import resample
from signsight_models.gpu.runner import Runner
from signsight_models.gpu.shapes import canvas_shapes, second_trip_shapes
from signsight_models.gpu.video import DeviceDecoder
from signsight_models.manifest import Manifest

_Row = tuple[float, ...]


class DeviceBackend:
    def __init__(
        self, engine: Engine, manifest: Manifest, long_side: int, runners: Sequence[Runner]
    ) -> None:
        """`runners` are those of the manifest's networks."""
        device, finder = torch.device(engine.device), runners[0]
        reader = (runners[1], manifest.reader) if manifest.reader else None
        self._queue, self._turn = Queue(device, can_record=finder.can_record), threading.Lock()
        self._checkers = (
            None if engine.trusts_jpeg else ThreadPoolExecutor(usable_cores(), "signsight-jpeg")
        )
        self.open_video: Callable[[VideoFormat], PacketDecoder] = (
            partial(DeviceDecoder, device) if self._queue.is_cuda else PacketDecoder
        )
        self._finding: dict[Size, list[Recording]] = defaultdict(list)
        self._measuring: dict[Recording, Recording] = {}
        """What measures each finding's canvases."""
        self._reading: list[Recording] = []

        def record(work: Finding | Reading | Measuring, rows: list[_Row]) -> Recording:
            return Recording(self._queue, work, torch.tensor(rows, dtype=torch.float64))

        with self._queue.current():
            # Fills the rows that a batch leaves over, so that no earlier frame is looked at.
            self._blank = blank = upload(np.zeros((1, 1, 3), np.uint8), device)
            # The largest first, so that the others fit in the memory that it leaves.
            for shape in sorted(canvas_shapes(long_side, engine.max_batch), reverse=True):
                finding = Finding(finder, reader, shape, device)
                recording = record(finding, self._canvases(shape[0]))
                self._measuring[recording] = record(
                    Measuring(finding.canvases), [(1, 1)] * shape[0]
                )
                self._finding[Size(shape[2], shape[1])].insert(0, recording)
            if reader:
                for shape in second_trip_shapes(reader[1], engine.max_batch):
                    rows = [(*blank.row, 0, 0, 0, 0)] * shape[0]
                    self._reading.append(record(Reading(reader[0], shape, device), rows))

    def load(self, sources: Sequence[bytes | Decoded | OnDevice]) -> list[DeviceFrame | FrameError]:
        if all(isinstance(source, DeviceFrame) for source in sources):
            return list(sources)  # type: ignore[arg-type]
        with self._queue.current():
            return load_frames(sources, self._queue.device, self._checkers)

    def size(self, frame: DeviceFrame) -> Size:
        return frame.size

    def region(self, frame: DeviceFrame, left: int, top: int, right: int, bottom: int) -> Pixels:
        right, bottom = min(right, frame.size.width), min(bottom, frame.size.height)
        width, height, device = right - left, bottom - top, self._queue.device
        with self._queue.current():
            row, cut = (
                torch.tensor([values], dtype=torch.float64, device=device)
                for values in (frame.row, (0, left, top, right, bottom, width, height, 1))
            )
            out = torch.empty((1, height, width, 3), dtype=torch.uint8, device=device)
            resample(row, cut, out)
            pixels: Pixels = out.cpu().numpy()[0]
        return pixels

    def find(
        self, frames: Sequence[DeviceFrame], placements: Sequence[Placement], *, visibility: bool
    ) -> Found:
        def run(part: slice, recording: Recording) -> list[Floats]:
            recording.table[:] = self._canvases(
                len(recording.table), frames[part], placements[part]
            )
            if not visibility:
                return recording.run()
            measuring = self._measuring[recording]
            measuring.table[: part.stop - part.start] = [each.scaled for each in placements[part]]
            return recording.run(measuring)

        return Found(*self._in_parts(self._finding[placements[0].canvas], len(frames), run))

    def read(self, crops: Sequence[tuple[DeviceFrame, Box]], side: int) -> Floats:
        def run(part: slice, recording: Recording) -> list[Floats]:
            count = len(recording.table)
            padded = [*crops[part], *[(self._blank, (0, 0, 0, 0))] * count][:count]
            recording.table[:] = [(*frame.row, *box) for frame, box in padded]
            return recording.run()

        return self._in_parts(self._reading, len(crops), run)[0]

    def _canvases(
        self, count: int, frames: Sequence[DeviceFrame] = (), placements: Sequence[Placement] = ()
    ) -> list[_Row]:
        rows: list[_Row] = [
            (*frame.row, index, *_whole(frame.size, placement.scaled), 1)
            for index, (frame, placement) in enumerate(zip(frames, placements, strict=True))
        ]
        spare = _whole(self._blank.size, self._blank.size)
        return rows + [(*self._blank.row, index, *spare, 0) for index in range(len(rows), count)]

    def _in_parts(
        self,
        recordings: list[Recording],
        total: int,
        run: Callable[[slice, Recording], list[Floats]],
    ) -> list[Floats]:
        """`total` rows of each of `run`'s answers, from the smallest recordings that hold them."""
        largest, answers = len(recordings[-1].table), []
        with self._turn, self._queue.current():
            for start in range(0, total, largest):
                count = min(largest, total - start)
                recording = next(each for each in recordings if len(each.table) >= count)
                whole = run(slice(start, start + count), recording)
                answers.append([answer[:count].copy() for answer in whole])
        return [np.concatenate(parts) for parts in zip(*answers, strict=True)]


@lru_cache(maxsize=256)
def _whole(size: Size, scaled: Size) -> _Row:
    """The rest of the cut that scales a whole frame."""
    return 0, 0, *size, *scaled, 2 ** len(list(halvings(size, scaled)))
