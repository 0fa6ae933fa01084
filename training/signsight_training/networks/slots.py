"""From every anchor's box and scores to the few rows that a finder answers with."""

import torch
from torch import Tensor

from signsight_training.networks.graphs import _CONSIDERED, SLOTS, survivors


def best_slots(boxes: Tensor, scores: Tensor, classes: int) -> Tensor:
    """(n, 4, anchors) centres and sizes, and (n, classes, anchors), to (n, SLOTS, 6)."""
    best, order = scores.amax(dim=1).topk(_CONSIDERED)
    chosen = torch.cat([boxes, scores], dim=1).transpose(1, 2)
    chosen = chosen.gather(1, order[..., None].expand(-1, -1, 4 + classes))
    centre, half = chosen[..., :2], chosen[..., 2:4] / 2
    corners = torch.cat([centre - half, centre + half], dim=2)
    indices = chosen[..., 4:].argmax(dim=2, keepdim=True).float()
    kept = best * survivors(corners)
    rows = torch.cat([corners, kept[..., None], indices], dim=2)
    return rows.gather(1, kept.topk(SLOTS).indices[..., None].expand(-1, -1, 6))
