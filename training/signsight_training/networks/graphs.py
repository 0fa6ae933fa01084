"""The networks as they are served: uint8 pictures in, fixed-shape answers out."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.tasks import DetectionModel

from signsight_models.backend import Network
from signsight_models.detection import Floats, Pixels
from signsight_training.networks.finder import finder_input

SLOTS = 32
_CONSIDERED = 128
_NMS_OVERLAP = 0.45
_NMS_PASSES = 4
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
        """(n, height, width, 3) to (n, SLOTS, 6), as `Backend.find` describes."""
        pixels = finder_input(canvases, cascade=self._cascade)
        boxes, scores = self._look(pixels)
        if self._cascade:
            large, large_scores = self._look(self.shrink(pixels))
            large = large * _THUMBNAIL_SCALE
            is_close_up = torch.maximum(large[:, 2:3], large[:, 3:4]) >= _CLOSE_UP
            boxes = torch.cat([boxes, large], dim=2)
            scores = torch.cat([scores, large_scores * is_close_up], dim=2)
        best, order = scores.amax(dim=1).topk(_CONSIDERED)
        chosen = torch.cat([boxes, scores], dim=1).transpose(1, 2)
        chosen = chosen.gather(1, order[..., None].expand(-1, -1, 4 + self.detector.model[-1].nc))
        centre, half = chosen[..., :2], chosen[..., 2:4] / 2
        corners = torch.cat([centre - half, centre + half], dim=2)
        classes = chosen[..., 4:].argmax(dim=2, keepdim=True).float()
        kept = best * survivors(corners)
        rows = torch.cat([corners, kept[..., None], classes], dim=2)
        return rows.gather(1, kept.topk(SLOTS).indices[..., None].expand(-1, -1, 6))

    def _look(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        decoded = self.detector(pixels)[0]
        return decoded[:, :4], decoded[:, 4:]


def survivors(boxes: Tensor) -> Tensor:
    """Class-agnostic NMS with fixed shapes: 1 for each of (n, _CONSIDERED, 4) boxes that stays.

    The boxes come best first. Each pass lets only the survivors so far suppress others
    (Cluster-NMS), which equals greedy NMS unless a chain of overlaps is longer than the passes.
    """
    x1, y1, x2, y2 = (boxes[..., corner : corner + 1] for corner in range(4))

    def shared(low: Tensor, high: Tensor) -> Tensor:
        return (
            torch.minimum(high, high.transpose(1, 2)) - torch.maximum(low, low.transpose(1, 2))
        ).relu()

    area = (x2 - x1) * (y2 - y1)
    overlap = shared(x1, x2) * shared(y1, y2)
    ranks_higher = torch.ones(_CONSIDERED, _CONSIDERED, device=boxes.device).triu(1)
    suppresses = (overlap > (area + area.transpose(1, 2) - overlap) * _NMS_OVERLAP) * ranks_higher
    keep = (1 - suppresses.sum(dim=1, keepdim=True)).relu()
    for _ in range(_NMS_PASSES - 1):
        keep = (1 - keep @ suppresses).relu()
    return keep[:, 0]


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
        with torch.no_grad():
            answer: Floats = graph(torch.from_numpy(pictures).to(device)).cpu().numpy()
        return answer

    return run
