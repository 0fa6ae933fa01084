import numpy as np
import pytest
import torch

from signsight_core.geometry import as_boxes, pairwise_iou
from signsight_models.manifest import CASCADE, DEFAULT_MODEL, Manifest
from signsight_training.loop.batches import Tiles
from signsight_training.loop.losses import FinderLoss
from signsight_training.networks.finder import build_finder
from signsight_training.networks.refiner import cut_patches, moved, moves_to
from signsight_training.networks.weights import load_network
from signsight_training.recipe import Recipe
from signsight_training.synthesis.designs.designer import Designer
from signsight_training.synthesis.pasting import paste
from signsight_training.synthesis.rng import Rng


@pytest.fixture(scope="module")
def refiner():
    return load_network(DEFAULT_MODEL, Manifest.load(DEFAULT_MODEL), "finder").refiner


def numbered_canvases():
    """Each pixel holds its canvas's number, its row and its column."""
    return torch.from_numpy(np.moveaxis(np.indices((3, 60, 100), np.uint8), 0, -1).copy())


def test_a_patch_is_centred_on_its_box_and_from_its_own_canvas():
    boxes = torch.tensor([[40.0, 10, 80, 30], [10, 20, 20, 40]])
    patches = cut_patches(numbered_canvases(), torch.tensor([2, 1]), boxes)
    assert patches[:, 0, 0].tolist() == [[2, 7, 35], [1, 17, 8]]
    assert patches[:, -1, -1].tolist() == [[2, 32, 84], [1, 42, 21]]


@pytest.mark.parametrize("edge", [-1e3, 1e3, 1e30, float("inf"), float("nan")])
def test_no_box_reaches_into_another_cameras_canvas(edge):
    boxes = torch.tensor([[edge, edge, edge, edge], [0, 0, edge, edge], [edge, edge, 50, 50]])
    patches = cut_patches(numbered_canvases(), torch.ones(3, dtype=torch.long), boxes)
    assert (patches[..., 0] == 1).all()


def test_the_moves_that_are_taught_lead_to_the_sign():
    boxes, signs = (
        torch.tensor([[10.0, 20, 30, 60], [5, 5, 5, 5]]),
        torch.tensor([[8.0, 25, 33, 55]]),
    )
    assert torch.allclose(moved(boxes, moves_to(boxes, signs)), signs.expand(2, 4))


@pytest.mark.parametrize("label", ["speed_limit_50", "stop", "yield", "no_entry", "priority_road"])
def test_the_shipped_refiner_knows_a_faint_sign_from_its_ground_and_fits_its_box(refiner, label):
    rng, picture = Rng(label), np.full((96, 192, 3), 110, np.uint8)
    sign = paste(picture, Designer().sprite(label, rng), (48, 48), 30, rng)
    grain = np.random.default_rng(0).integers(0, 3, picture.shape, np.uint8)
    canvas = torch.from_numpy(picture // 5 + 10 + grain)[None]
    boxes = torch.tensor([sign, sign]) + torch.tensor([[3, -3, 4, -2], [96, 0, 96, 0]])
    with torch.no_grad():
        answers = refiner(cut_patches(canvas, torch.zeros(2, dtype=torch.long), boxes))
    assert answers[0, 0] > 0 > answers[1, 0]
    tried = as_boxes([boxes[0].tolist(), moved(boxes, answers[:, 1:])[0].tolist()])
    before, after = pairwise_iou(as_boxes([sign]), tried)[0]
    assert after > before


@pytest.mark.parametrize("signs", [[], [[1, 0, 20, 30, 50, 60]]])
def test_the_finders_loss_teaches_the_refiner_with_or_without_signs(signs):
    torch.manual_seed(0)
    finder = build_finder(CASCADE, 1).train()
    pixels = torch.randint(256, (2, 96, 96, 3), dtype=torch.uint8)
    batch = Tiles(pixels, torch.tensor(signs).float().reshape(-1, 6), torch.tensor([False, True]))
    FinderLoss(finder, None, Recipe()).loss(batch).backward()
    assert all(weight.grad.isfinite().all() for weight in finder.refiner.parameters())
    score, *moves = finder.refiner.answer.bias.grad
    assert score > 0  # most of what an untrained finder proposes is no sign
    assert any(moves) == bool(signs)
