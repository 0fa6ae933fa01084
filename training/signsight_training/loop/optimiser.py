"""Muon for the convolutions and AdamW for the rest, on one schedule."""

from typing import Any

import torch
from torch import Tensor, nn

from signsight_training.loop.muon import Muon
from signsight_training.recipe import Recipe

_LEAST_ROWS = 8  # output layers of a few rows do better without orthogonalisation


class Optimiser:
    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self._recipe = recipe
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        self._muon = Muon([p for p in self._parameters if _suits_muon(p)], recipe.weight_decay)
        rest = [p for p in self._parameters if not _suits_muon(p)]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in rest if p.ndim != 2], "multiplier": 1},
            {
                "params": [p for p in rest if p.ndim == 2],
                "multiplier": recipe.last_layer_multiplier,
            },
        ]
        self._adam = torch.optim.AdamW(groups, weight_decay=0, fused=True)

    def step(self, loss: Tensor, done: float) -> None:
        """`done` is the share of the whole run that has passed."""
        for parameter in self._parameters:
            parameter.grad = None
        torch.autograd.backward(loss)
        rate = self._recipe.learning_rate * min(done / self._recipe.warm_up_share, 1 - done)
        self._muon.step(rate)
        for group in self._adam.param_groups:
            group["lr"] = rate * group["multiplier"]
        self._adam.step()

    def state(self) -> dict[str, Any]:
        return {"muon": self._muon.momenta, "adam": self._adam.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self._muon.momenta = state["muon"]
        self._adam.load_state_dict(state["adam"])


def _suits_muon(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and len(parameter) >= _LEAST_ROWS
