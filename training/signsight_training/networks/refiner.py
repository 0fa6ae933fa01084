"""The finder's second stage: it scores and moves each proposal, from a patch of the canvas.

The first stage has little time for each place, and cannot tell a faint sign from foliage. This one
looks at a few places only, each centred, at one size and with its contrast stretched.
"""

import torch
from torch import Tensor, nn

from signsight_training.networks.layers import block, standardised

_SIDE = 24
_REACH = 1.3  # of a patch, in its box's sides
_STEP = 0.2  # of a box's side, for a move of 1
_SHORTEST_SIDE = 2.0


class Refiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *block(3, 16, 4, stride=2, padding=1),
            *block(16, 32, 3, stride=1, padding=1),
            *block(32, 48, 3, stride=2, padding=1),
            *block(48, 64, 3, stride=2, padding=1),
            *block(64, 80, 3, stride=1, padding=0),
        )
        self.answer = nn.Linear(80, 5)
        self.answer.weight.data *= 0.1  # so that it starts by leaving the boxes where they are

    def forward(self, patches: Tensor) -> Tensor:
        """For each patch, the logit that it shows a sign, and a move for each edge of its box."""
        answers: Tensor = self.answer(self.features(standardised(patches)).flatten(1))
        return answers


def cut_patches(canvases: Tensor, owners: Tensor, boxes: Tensor) -> Tensor:
    """The (n, 4) `boxes`, each from the canvas that `owners` numbers.

    Nearest samples are one gather of bytes in every runtime, and do as well as blended ones.
    """
    _, height, width, _ = canvases.shape
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, _sides(boxes)
    steps = ((torch.arange(_SIDE, device=boxes.device) + 0.5) / _SIDE - 0.5) * _REACH
    columns = (centres[:, :1] + sides[:, :1] * steps).floor().long().clamp(0, width - 1)
    rows = (centres[:, 1:] + sides[:, 1:] * steps).floor().long().clamp(0, height - 1)
    starts = (owners[:, None] * height + rows) * (width * 3)
    along = columns[..., None] * 3 + torch.arange(3, device=boxes.device)
    places = starts[..., None] + along.reshape(-1, 1, _SIDE * 3)
    return canvases.reshape(-1).index_select(0, places.reshape(-1)).reshape(-1, _SIDE, _SIDE, 3)


def moved(boxes: Tensor, moves: Tensor) -> Tensor:
    return boxes + moves * _steps(boxes)


def moves_to(boxes: Tensor, targets: Tensor) -> Tensor:
    return (targets - boxes) / _steps(boxes)


def _steps(boxes: Tensor) -> Tensor:
    steps = _sides(boxes) * _STEP
    return torch.cat([steps, steps], dim=1)


def _sides(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).clamp(min=_SHORTEST_SIDE)
