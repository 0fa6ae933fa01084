"""How wrong the finder's second stage is about the first stage's proposals."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou
from ultralytics.utils.tal import dist2bbox, make_anchors

from signsight_training.loop.batches import Tiles
from signsight_training.loop.precision import run_fast
from signsight_training.networks.refiner import cut_patches, moved, moves_to
from signsight_training.networks.slots import SLOTS, best_slots

_PROPOSALS_A_TILE = 10
_JITTERED_A_TILE = 2
_JITTER = 0.7
_MISSES, _HITS = 0.25, 0.5
"""Overlaps with a sign. Between them, the score that is asked for rises from 0 to 1."""
_MOVABLE = 0.3
_UNLABELLED_SIGN_LOGIT = 1


def refiner_loss(finder: Any, teacher: nn.Module | None, batch: Tiles, raw: Any) -> Tensor:
    """`raw` is the first stage's answer to the `batch`, and `teacher` another's refiner."""
    # With an empty box, so that each proposal has a nearest one even where there is no sign.
    signs = functional.pad(batch.boxes, (0, 0, 0, 1))
    owners, boxes = _examples(signs, _proposals(finder, raw))
    overlaps = box_iou(boxes, signs[:, 2:]).nan_to_num() * (owners[:, None] == signs[:, 0])
    overlap, nearest = overlaps.max(dim=1)
    patches = cut_patches(batch.pixels, owners, boxes)
    answers = run_fast(finder.refiner, patches).float()
    logits, moves = answers[:, 0], answers[:, 1:]

    targets = ((overlap - _MISSES) / (_HITS - _MISSES)).clamp(0, 1)
    # Datasets leave signs outside their own classes unboxed. Those are not background.
    unboxed = batch.partly_labelled[owners] & (overlap < 0.1)
    weights = torch.where(unboxed & (logits > _UNLABELLED_SIGN_LOGIT), 0.2, 1.0)
    if teacher:
        with torch.no_grad():
            taught = run_fast(teacher, patches)[:, 0].float().sigmoid()
        targets, weights = torch.where(unboxed, taught, targets), torch.ones_like(weights)
    wanted = moves_to(boxes, signs[nearest, 2:])
    misplaced = functional.smooth_l1_loss(moves, wanted, reduction="none", beta=0.1).mean(dim=1)
    misjudged = functional.binary_cross_entropy_with_logits(logits, targets, weights)
    loss: Tensor = misjudged + (misplaced * (overlap > _MOVABLE)).mean()
    return loss


@torch.no_grad()
def _proposals(finder: Any, raw: Any) -> Tensor:
    anchors, strides = make_anchors(raw["feats"], finder.stride)
    boxes = dist2bbox(raw["boxes"], anchors.float().T[None], xywh=True, dim=1) * strides.float().T
    return best_slots(boxes, raw["scores"].sigmoid(), 1, torch.zeros_like(raw["scores"]))


def _examples(signs: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
    """The tile and box of the batch's best proposals, and of signs that it may not have proposed.

    Their number is fixed, since each new shape costs the convolutions a new plan.
    """
    best = slots[..., 4].flatten().topk(_PROPOSALS_A_TILE * len(slots)).indices
    drawn = signs[torch.randint(len(signs), (_JITTERED_A_TILE * len(slots),), device=signs.device)]
    jittered = moved(drawn[:, 2:], torch.randn_like(drawn[:, 2:]) * _JITTER)
    owners = torch.cat([best // SLOTS, drawn[:, 0].long()])
    return owners, torch.cat([slots.flatten(0, 1)[best, :4], jittered])
