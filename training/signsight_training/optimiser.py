"""Muon for the convolutions and AdamW for the rest, on one schedule."""

from typing import Any

import torch
from torch import Tensor, nn

from signsight_training.recipe import Recipe

_LEAST_ROWS = 8  # output layers of a few rows do better without orthogonalisation


class Optimiser:
    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        """`network` must be in channels-last order, so that each kernel has a flat view."""
        self._recipe = recipe
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        self._kernels = [(p, _flat(p.detach())) for p in self._parameters if _suits_muon(p)]
        self._parts = [
            torch.optim.Muon(
                [flat for _, flat in self._kernels],
                weight_decay=recipe.weight_decay,
                adjust_lr_fn="match_rms_adamw",
            ),
            torch.optim.AdamW(
                [p for p in self._parameters if not _suits_muon(p)], weight_decay=0, fused=True
            ),
        ]

    def step(self, loss: Tensor, done: float) -> None:
        """`done` is the share of the whole run that has passed."""
        for parameter in self._parameters:
            parameter.grad = None
        torch.autograd.backward(loss)
        for kernel, flat in self._kernels:
            gradient = kernel.grad
            flat.grad = None if gradient is None else gradient.permute(0, 2, 3, 1).flatten(1)
        rate = self._recipe.learning_rate * min(done / self._recipe.warm_up_share, 1 - done)
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            part.step()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, saved in zip(self._parts, state, strict=True):
            part.load_state_dict(saved)


def _suits_muon(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and len(parameter) >= _LEAST_ROWS


def _flat(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
