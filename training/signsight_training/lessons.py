"""One training step for each network: make a batch, and say how wrong the network is about it."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.utils.loss import v8DetectionLoss

from signsight_models.detection import Pixels
from signsight_models.manifest import Manifest
from signsight_training.catalogue import OTHER
from signsight_training.networks.finder import finder_input
from signsight_training.recipe import Recipe
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.crops import CropMaker, FalseAlarm
from signsight_training.synthesis.materials import Materials
from signsight_training.synthesis.tiles import Tile, make_tile

_UNLABELLED_SIGN_LOGIT = 0.4


class FinderLesson:
    def __init__(
        self, network: nn.Module, materials: Materials, recipe: Recipe, manifest: Manifest
    ) -> None:
        self._network, self._materials, self._recipe = network, materials, recipe
        self._classes = None if manifest.reader else {n: i for i, n in enumerate(manifest.labels)}
        vars(network)["args"] = SimpleNamespace(box=7.5, cls=1.0, dfl=1.5)
        self._criterion: Any = v8DetectionLoss(network, tal_topk=recipe.anchors_for_a_sign)
        self._criterion.bce = self._score_loss
        self._forgiving = torch.empty(0)

    def loss(self, chance: Chance) -> Tensor:
        recipe = self._recipe
        tiles = [
            make_tile(self._materials, recipe.tile_side, recipe.long_side, chance)
            for _ in range(recipe.finder_batch)
        ]
        pixels = _stack([tile.pixels for tile in tiles], self._network)
        self._forgiving = torch.tensor([not t.fully_labelled for t in tiles], device=pixels.device)
        raw = _forward(self._network, finder_input(pixels, cascade=self._classes is None))
        raw = raw.get("one2many", raw)
        exact = raw | {"boxes": raw["boxes"].float(), "scores": raw["scores"].float()}
        losses: Tensor = self._criterion(exact, self._targets(tiles))[0]
        return losses.sum() / len(tiles)

    def _score_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        if self._classes is not None:
            return loss
        # Datasets leave signs outside their own classes unboxed. Those are not background.
        unlabelled = (
            self._forgiving[:, None, None] & (targets == 0) & (logits > _UNLABELLED_SIGN_LOGIT)
        )
        return loss * torch.where(unlabelled, 0.1, 1.0)

    def _targets(self, tiles: Sequence[Tile]) -> dict[str, Tensor]:
        rows = [
            (index, 0 if self._classes is None else self._classes[sign.label or ""], *sign.box)
            for index, tile in enumerate(tiles)
            for sign in tile.signs
            if self._classes is None or sign.label in self._classes
        ]
        table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)
        low, high = table[:, 2:4], table[:, 4:]
        boxes = torch.cat([(low + high) / 2, high - low], dim=1) / self._recipe.tile_side
        return {"batch_idx": table[:, 0], "cls": table[:, 1], "bboxes": boxes}


class ReaderLesson:
    def __init__(
        self,
        network: nn.Module,
        materials: Materials,
        recipe: Recipe,
        manifest: Manifest,
        false_alarms: Sequence[FalseAlarm],
    ) -> None:
        self._network, self._recipe = network, recipe
        self._maker = CropMaker(materials, false_alarms, recipe.crop_side, recipe.crop_margin)
        self._classes = {label: index for index, label in enumerate([*manifest.labels, OTHER])}

    def loss(self, chance: Chance) -> Tensor:
        examples = [self._maker.make(chance) for _ in range(self._recipe.reader_batch)]
        wrong = np.ones((len(examples), len(self._classes)), bool)
        for row, example in zip(wrong, examples, strict=True):
            row[[self._classes[label] for label in example.accepted]] = False
        crops = _stack([example.pixels for example in examples], self._network)
        log_odds = functional.log_softmax(_forward(self._network, crops).float(), dim=1)
        # Cross-entropy, where any of several answers may be right.
        mask = torch.from_numpy(wrong).to(crops.device)
        right = log_odds.masked_fill(mask, -torch.inf).logsumexp(dim=1)
        return -torch.lerp(right.mean(), log_odds.mean(), self._recipe.label_smoothing)


def _stack(pictures: list[Pixels], network: nn.Module) -> Tensor:
    return torch.from_numpy(np.stack(pictures)).to(next(network.parameters()).device)


def _forward(network: nn.Module, inputs: Tensor) -> Any:
    # Without hardware for it, BF16 is many times slower than float.
    fast = (
        torch.cuda.is_bf16_supported(False)
        if inputs.is_cuda
        else torch.cpu._is_avx512_bf16_supported()
    )
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=fast):
        return network(inputs)
