import numpy as np
import pytest
import torch
import torchvision

from signsight_core.geometry import as_boxes, pairwise_iou
from signsight_training.networks.slots import survivors
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.lettering import lettered_signs
from signsight_training.synthesis.pasting import paste


@pytest.mark.parametrize("seed", range(10))
def test_fixed_shape_nms_equals_greedy_nms_on_clustered_boxes(seed):
    chance = np.random.default_rng(seed)
    corners = chance.uniform(0, 600, (12, 2))[chance.integers(0, 12, 128)]
    boxes = np.hstack([corners, corners + 30]) + chance.normal(0, 3, (128, 4))
    boxes = torch.tensor(boxes, dtype=torch.float32)
    greedy = torchvision.ops.nms(boxes, torch.linspace(1, 0, 128), 0.45)
    assert survivors(boxes[None])[0].nonzero()[:, 0].tolist() == greedy.tolist()


@pytest.mark.parametrize("seed", range(20))
def test_a_pasted_signs_box_is_where_its_pixels_are(seed, monkeypatch):
    monkeypatch.setattr(Chance, "happens", lambda _, odds: 0.5 < odds < 0.6)  # no pole or leaves
    chance, picture = Chance(seed), np.zeros((200, 200, 3), np.uint8)
    sprite = chance.choice(lettered_signs([], chance, each=1))
    box = paste(picture, sprite, (100, 90), chance.uniform(40, 120), chance, mirror=seed % 2 == 1)
    ys, xs = (picture.max(axis=2) > 4).nonzero()
    seen = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
    assert pairwise_iou(as_boxes([box]), as_boxes([seen])) > 0.88
