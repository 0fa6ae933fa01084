"""The networks as they are served: uint8 pictures in, fixed-shape answers out."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.tasks import DetectionModel

from signsight_core.detection import Floats, Pixels
from signsight_models.backend import Network
from signsight_training.networks.finder import finder_input, refiner_of
from signsight_training.networks.refiner import Refiner, cut_patches, moved
from signsight_training.networks.slots import SLOTS, best_slots, without_repeats

_THUMBNAIL_SCALE = 4
_CLOSE_UP = 112  # px on the canvas


class FinderGraph(nn.Module):
    """Box decoding, top-K and NMS live in the graph, so every runtime shares them."""

    def __init__(self, detector: DetectionModel, *, cascade: bool) -> None:
        """In the cascade, a second look at a thumbnail finds signs too large for the first."""
        super().__init__()
        head = detector.model[-1]
        head.dynamic, head.end2end = True, False
        self.detector, self._cascade = detector.eval().fuse(verbose=False), cascade
        # Averaging as a convolution, which stays in INT8 where a pooling layer would not.
        self.shrink = nn.Conv2d(3, 3, _THUMBNAIL_SCALE, _THUMBNAIL_SCALE, bias=False)
        self.shrink.weight.data[:] = torch.eye(3)[..., None, None] / _THUMBNAIL_SCALE**2

    def forward(self, canvases: Tensor) -> Tensor:
        """(n, height, width, 3) to (n, SLOTS, 6), as `Found.slots` describes."""
        pixels = finder_input(canvases, cascade=self._cascade)
        boxes, scores = self._look(pixels)
        if not self._cascade:
            return best_slots(boxes, scores, self.detector.model[-1].nc)
        large, large_scores = self._look(self.shrink(pixels))
        large = large * _THUMBNAIL_SCALE
        is_close_up = torch.maximum(large[:, 2:3], large[:, 3:4]) >= _CLOSE_UP
        # In the thumbnail, a sign and its plates are one thing. Its box must not suppress theirs.
        looks = torch.cat([scores * 0, large_scores * 0 + 1], dim=2)
        boxes = torch.cat([boxes, large], dim=2)
        slots = best_slots(boxes, torch.cat([scores, large_scores * is_close_up], dim=2), 1, looks)
        refiner = refiner_of(self.detector)
        return _refined(slots, canvases, refiner) if refiner else slots

    def _look(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        decoded = self.detector(pixels)[0]
        return decoded[:, :4], decoded[:, 4:]


def _refined(slots: Tensor, canvases: Tensor, refiner: Refiner) -> Tensor:
    boxes, first = slots[..., :4].reshape(-1, 4), slots[..., 4]
    frames = torch.arange(canvases.shape[0], device=canvases.device)
    owners = frames[:, None].expand(-1, SLOTS).reshape(-1)
    answers = refiner(cut_patches(canvases, owners, boxes))
    boxes = moved(boxes, answers[:, 1:]).reshape(-1, SLOTS, 4)
    second = answers[:, 0].sigmoid().reshape(-1, SLOTS)
    # The second stage's odds, times the root of the first's score: each sees what the other cannot.
    likely = second * first.sqrt()
    scores = likely / (likely + (1 - second) + 1e-6)
    boxes, scores = without_repeats(boxes, scores)
    # The last slot tells whether there was room for every sign, which only the first stage knows.
    scores = torch.maximum(scores, first[:, -1:])
    return torch.cat([boxes, scores[..., None], slots[..., 5:]], dim=2)


class ReaderGraph(nn.Module):
    def __init__(self, reader: nn.Module) -> None:
        super().__init__()
        self.reader = reader

    def forward(self, crops: Tensor) -> Tensor:
        return functional.softmax(self.reader(crops), dim=1)


def as_network(graph: nn.Module) -> Network:
    """Lets the cascade run a checkpoint just as it runs an export."""
    device = next(graph.eval().parameters()).device

    def run(pictures: Pixels) -> Floats:
        batch, count = torch.from_numpy(pictures).to(device), len(pictures)
        if batch.is_cuda:  # cuDNN plans each new batch size afresh, for far longer than it runs
            batch = batch[torch.arange(1 << (count - 1).bit_length()) % count]
        with torch.no_grad():
            answer: Floats = graph(batch)[:count].cpu().numpy()
        return answer

    return run
