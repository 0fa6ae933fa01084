import numpy as np
import pytest
import torch
import torchvision

from signsight_core.geometry import as_boxes, pairwise_iou
from signsight_training.networks.slots import (
    SLOTS,
    best_slots,
    overlaps,
    survivors,
    without_repeats,
)
from signsight_training.synthesis.designs.designer import Designer
from signsight_training.synthesis.pasting import paste
from signsight_training.synthesis.rng import Rng


@pytest.mark.parametrize("seed", range(10))
def test_fixed_shape_nms_equals_greedy_nms_on_clustered_boxes(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 600, (12, 2))[rng.integers(0, 12, 128)]
    boxes = np.hstack([corners, corners + 30]) + rng.normal(0, 3, (128, 4))
    boxes = torch.tensor(boxes, dtype=torch.float32)
    greedy = torchvision.ops.nms(boxes, torch.linspace(1, 0, 128), 0.45)
    overlap, union = overlaps(boxes[None])
    assert survivors(overlap > union * 0.45)[0].nonzero()[:, 0].tolist() == greedy.tolist()


def test_a_box_suppresses_only_those_of_its_own_group():
    boxes, scores, groups = torch.zeros(1, 4, 128), torch.zeros(1, 1, 128), torch.zeros(1, 1, 128)
    # A stack in the thumbnail, its top sign, and that sign again.
    boxes[0, :, :3] = torch.tensor([[50, 60, 60, 120], [50, 35, 60, 70], [51, 35, 60, 70]]).T
    scores[0, 0, :3], groups[0, 0, 0] = torch.tensor([0.75, 0.5, 0.25]), 1
    assert best_slots(boxes, scores, 1)[0, :3, 4].tolist() == [0.75, 0, 0]
    kept = best_slots(boxes, scores, 1, groups)[0]
    assert kept[:3, 4].tolist() == [0.75, 0.5, 0]
    voted = torch.tensor([[20, 0, 80, 120], [20 + 1 / 3, 0, 80 + 1 / 3, 70]])
    assert torch.allclose(kept[:2, :4], voted, atol=1e-3)


def test_of_two_boxes_that_were_moved_onto_one_sign_the_better_stays():
    boxes, scores = torch.zeros(1, SLOTS, 4), torch.zeros(1, SLOTS)
    # A sign, the stack that it tops, and the sign again.
    boxes[0, :3] = torch.tensor([[20, 0, 80, 70], [20, 0, 80, 120], [21, 0, 81, 70]])
    scores[0, :3] = torch.tensor([0.5, 0.25, 0.75])
    kept, best = without_repeats(boxes, scores)
    assert best[0, :3].tolist() == [0.75, 0.25, 0]
    assert kept[0, :2].tolist() == [[21, 0, 81, 70], [20, 0, 80, 120]]


@pytest.mark.parametrize("seed", range(20))
def test_a_pasted_signs_box_is_where_its_pixels_are(seed, monkeypatch):
    monkeypatch.setattr(Rng, "happens", lambda _, odds: 0.5 < odds < 0.6)  # no pole or leaves
    rng, picture = Rng(seed), np.zeros((200, 200, 3), np.uint8)
    sprite = Designer().sprite(rng.choice(["stop", "yield", "speed_limit_zone_30", "parking"]), rng)
    box = paste(picture, sprite, (100, 90), rng.uniform(40, 120), rng, mirror=seed % 2 == 1)
    ys, xs = (picture.max(axis=2) > 4).nonzero()
    seen = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
    assert pairwise_iou(as_boxes([box]), as_boxes([seen])) > 0.88
