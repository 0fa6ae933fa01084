"""From every anchor's box and scores to the few rows that a finder answers with."""

import torch
from torch import Tensor

SLOTS = 32
_CONSIDERED = 128
NMS_OVERLAP = 0.45
_SAME_BOX_OVERLAP = 0.7
_NMS_PASSES = 4
_GROUP_OFFSET = 8192  # px, which is wider than any canvas


def best_slots(boxes: Tensor, scores: Tensor, classes: int, groups: Tensor | None = None) -> Tensor:
    """(n, 4, anchors) centres and sizes, and (n, classes, anchors), to (n, SLOTS, 6).

    `groups` numbers each anchor, (n, 1, anchors). A box then suppresses only others of its group,
    and becomes the mean of those that are nearly the same, so that it does not jump between them.
    """
    best, order = scores.amax(dim=1).topk(_CONSIDERED)
    chosen = torch.cat([boxes, scores], dim=1).transpose(1, 2)
    chosen = chosen.gather(1, order[..., None].expand(-1, -1, 4 + classes))
    centre, half = chosen[..., :2], chosen[..., 2:4] / 2
    apart = corners = torch.cat([centre - half, centre + half], dim=2)
    indices = chosen[..., 4:].argmax(dim=2, keepdim=True).float()
    if groups is not None:
        apart = corners + groups[:, 0].gather(1, order)[..., None] * _GROUP_OFFSET
    overlap, union = overlaps(apart)
    kept = best * survivors(overlap > union * NMS_OVERLAP)
    if groups is not None:
        votes = (overlap >= union * _SAME_BOX_OVERLAP).float()
        weights = best[..., None] + 1e-6
        corners = votes @ (corners * weights) / (votes @ weights + 1e-12)
    rows = torch.cat([corners, kept[..., None], indices], dim=2)
    return _best_first(rows, kept, columns=6)[0]


def without_repeats(boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """(n, SLOTS, 4) corners and their scores, best first. One that repeats a better scores 0."""
    boxes, scores = _best_first(boxes, scores)
    overlap, union = overlaps(boxes)
    return _best_first(boxes, scores * survivors(overlap > union * _SAME_BOX_OVERLAP, SLOTS))


def _best_first(rows: Tensor, scores: Tensor, columns: int = 4) -> tuple[Tensor, Tensor]:
    best, order = scores.topk(SLOTS)
    return rows.gather(1, order[..., None].expand(-1, -1, columns)), best


def overlaps(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The area that each pair of (n, count, 4) boxes shares, and that of its union."""
    x1, y1, x2, y2 = (boxes[..., corner : corner + 1] for corner in range(4))

    def shared(low: Tensor, high: Tensor) -> Tensor:
        return (
            torch.minimum(high, high.transpose(1, 2)) - torch.maximum(low, low.transpose(1, 2))
        ).relu()

    area = (x2 - x1) * (y2 - y1)
    overlap = shared(x1, x2) * shared(y1, y2)
    return overlap, area + area.transpose(1, 2) - overlap


def survivors(clash: Tensor, count: int = _CONSIDERED) -> Tensor:
    """Class-agnostic NMS with fixed shapes: 1 for each box that stays, given which pairs `clash`.

    The boxes come best first. Each pass lets only the survivors so far suppress others
    (Cluster-NMS), which equals greedy NMS unless a chain of overlaps is longer than the passes.
    """
    ranks_higher = torch.ones(count, count, device=clash.device).triu(1)
    suppresses = clash * ranks_higher
    keep = (1 - suppresses.sum(dim=1, keepdim=True)).relu()
    for _ in range(_NMS_PASSES - 1):
        keep = (1 - keep @ suppresses).relu()
    return keep[:, 0]
