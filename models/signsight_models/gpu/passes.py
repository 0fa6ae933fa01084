"""What the device does with a batch, as tensor operations of fixed shapes that a graph can hold."""

import torch
from torch import Tensor

from signsight_core.geometry import widen
from signsight_models.cascade import in_source
from signsight_models.gpu.frames import ROW_LENGTH
from signsight_models.gpu.resampling import crop_cuts, resample
from signsight_models.gpu.runner import Runner
from signsight_models.gpu.shapes import Shape, crop_shape, crops_read_ahead
from signsight_models.manifest import ReaderSpec
from signsight_models.visibility import GREEN, HEIGHTS, measure


class Reading:
    """Cuts crops and runs the reader on them."""

    def __init__(self, reader: Runner, shape: Shape, device: torch.device) -> None:
        self._crops = torch.zeros(shape, dtype=torch.uint8, device=device)
        self._plan = reader.bind(self._crops)
        self._each = torch.arange(len(self._crops), device=device)

    def __call__(self, table: Tensor) -> Tensor:
        """For a table in which each row is a frame's, and then a box."""
        return self.of(table[:, :ROW_LENGTH].contiguous(), self._each, table[:, ROW_LENGTH:])

    def of(self, frames: Tensor, indices: Tensor, boxes: Tensor) -> Tensor:
        resample(frames, crop_cuts(indices, boxes, self._crops.shape[1]), self._crops)
        return self._plan()


class Finding:
    """Draws the canvases and runs the finder, then reads the batch's likeliest boxes at once."""

    def __init__(
        self,
        finder: Runner,
        reader: tuple[Runner, ReaderSpec] | None,
        shape: Shape,
        device: torch.device,
    ) -> None:
        self.canvases = torch.zeros(shape, dtype=torch.uint8, device=device)
        self._plan = finder.bind(self.canvases)
        self._ahead, self._reading = crops_read_ahead(len(self.canvases)), None
        if reader:
            runner, spec = reader
            self._reading = Reading(runner, crop_shape(self._ahead, spec), device)
            self._margin, self._floor = spec.margin, spec.candidate_score

    def __call__(self, table: Tensor) -> Tensor:
        """For a table in which each row is a frame's, a cut, and 1 if the frame is wanted.

        Returns rows as in `Found.slots`.
        """
        frames, cuts = table[:, :ROW_LENGTH].contiguous(), table[:, ROW_LENGTH:-1].contiguous()
        resample(frames, cuts, self.canvases)
        slots = self._plan()
        if self._reading is None:
            return slots
        rows = slots.flatten(0, 1)
        scores, best = (slots[..., 4] * table[:, -1:]).flatten().topk(self._ahead)
        indices = best // slots.shape[1]
        placed = cuts[indices]
        # An empty slot's box may be large, and so slow to cut.
        boxes = rows[best, :4].nan_to_num() * (scores[:, None] >= self._floor)
        boxes = in_source(boxes, placed[:, 5:7].repeat(1, 2), placed[:, 3:5].repeat(1, 2))
        boxes = torch.stack(widen(boxes.unbind(1), self._margin), dim=1)  # type: ignore[arg-type]
        probabilities, labels = self._reading.of(frames, indices, boxes)[:, :-1].max(dim=1)
        readings = torch.full_like(rows[:, :2], -1)
        labels = torch.where(scores >= self._floor, labels, -1)
        readings.index_copy_(0, best, torch.stack([labels.float(), probabilities], dim=1))
        return torch.cat([rows, readings], dim=1).view(len(slots), -1, 8)


class Measuring:
    """Measures the canvases that a `Finding` has just drawn."""

    def __init__(self, canvases: Tensor) -> None:
        self._green, device = canvases[..., GREEN], canvases.device
        self._heights = torch.tensor(HEIGHTS, device=device)
        self._columns = torch.arange(canvases.shape[2], device=device)

    def __call__(self, table: Tensor) -> Tensor:
        """For a table in which each row is a frame's width and height on its canvas."""
        rows = (table[:, 1:] * self._heights).long()
        lines = self._green.gather(1, rows[..., None].expand(-1, -1, len(self._columns)))
        measures = measure(lines.float(), self._columns < table[:, :1, None])
        return torch.cat([each.float() for each in measures], dim=1)
