"""How wrong each network is about a batch."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.utils.loss import v8DetectionLoss

from signsight_models.manifest import CASCADE
from signsight_training.loop.batches import Crops, Tiles
from signsight_training.loop.precision import run_fast
from signsight_training.loop.refiner_loss import refiner_loss
from signsight_training.networks.finder import finder_input, refiner_of
from signsight_training.recipe import Recipe

_UNLABELLED_SIGN_LOGIT = 0
_LEAST_DOUBT = 0.03
_IN_CACHE = 64
_SOFTENING = 2
"""The temperature at which a teacher's answers are compared, so that its runners-up count."""


class FinderLoss:
    def __init__(self, network: Any, teacher: nn.Module | None, recipe: Recipe) -> None:
        self._network, self._teacher = network, teacher
        self._is_cascade = recipe.architecture == CASCADE
        network.args = SimpleNamespace(box=7.5, cls=1.0, dfl=1.5)
        self._criterion: Any = v8DetectionLoss(network, tal_topk=recipe.anchors_for_a_sign)
        self._criterion.bce = self._score_loss
        self._partly_labelled = self._taught = torch.empty(0)

    def loss(self, batch: Tiles) -> Tensor:
        device = next(self._network.parameters()).device
        batch = Tiles(*(part.to(device, non_blocking=True) for part in batch))
        pixels = finder_input(batch.pixels, cascade=self._is_cascade)
        self._partly_labelled = batch.partly_labelled[:, None, None]
        if self._teacher:
            with torch.no_grad():
                self._taught = run_fast(self._teacher, pixels)[1]["scores"].float().sigmoid().mT
        raw = run_fast(self._network, pixels)
        raw = raw.get("one2many", raw)
        exact = raw | {"boxes": raw["boxes"].float(), "scores": raw["scores"].float()}
        low, high = batch.boxes[:, 2:4], batch.boxes[:, 4:]
        targets = {
            "batch_idx": batch.boxes[:, 0],
            "cls": batch.boxes[:, 1],
            "bboxes": torch.cat([(low + high) / 2, high - low], dim=1) / pixels.shape[-1],
        }
        loss: Tensor = self._criterion(exact, targets)[0].sum() / len(pixels)
        if refiner_of(self._network):
            return loss + refiner_loss(self._network, refiner_of(self._teacher), batch, exact)
        return loss

    def _score_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Datasets leave signs outside their own classes unboxed. Those are not background."""
        unboxed = self._partly_labelled & (targets == 0)
        if self._teacher:
            targets = torch.where(unboxed, self._taught, targets)
        loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        if self._teacher or not self._is_cascade:
            return loss
        return loss * torch.where(unboxed & (logits > _UNLABELLED_SIGN_LOGIT), 0.1, 1.0)


class ReaderLoss:
    def __init__(self, network: nn.Module, teacher: nn.Module | None, recipe: Recipe) -> None:
        self._network, self._teacher, self._smoothing = network, teacher, recipe.label_smoothing
        # A GPU has time to spare, and replays its hard crops instead.
        on_cpu = next(network.parameters()).is_cpu
        self._kept_share = recipe.backpropagated_share if on_cpu else 1
        self.of_each_crop = torch.empty(0)
        """The last batch's cross-entropies."""

    def loss(self, batch: Crops) -> Tensor:
        device = next(self._network.parameters()).device
        crops, accepted = (part.to(device, non_blocking=True) for part in batch)
        weights = torch.ones(len(crops), device=device)
        if self._kept_share < 1:
            rows, weights = self._hardest(crops, accepted)
            crops, accepted = crops[rows], accepted[rows]
        logits = run_fast(self._network, crops).float()
        log_odds = functional.log_softmax(logits, dim=1)
        right = _log_odds_of_any(log_odds, accepted)
        self.of_each_crop = -right.detach()
        loss = -(torch.lerp(right, log_odds.mean(dim=1), self._smoothing) * weights).mean()
        if self._teacher is None:
            return loss
        with torch.no_grad():
            taught = run_fast(self._teacher, crops).float()
        return loss + _disagreement(logits, taught, accepted)

    @torch.no_grad()
    def _hardest(self, crops: Tensor, accepted: Tensor) -> tuple[Tensor, Tensor]:
        """Selective backpropagation: a crop that is read well already would teach little."""
        self._network.eval()
        parts = torch.split(crops, _IN_CACHE)
        logits = torch.cat([run_fast(self._network, part) for part in parts])
        self._network.train()
        doubts = 1 - _log_odds_of_any(logits.float().log_softmax(dim=1), accepted).exp()
        count = max(2, round(len(crops) * self._kept_share))  # batch normalisation needs two
        return importance_sample(doubts + _LEAST_DOUBT, count)


def importance_sample(importances: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`count` rows, and weights with which their mean estimates the mean of all."""
    odds = importances
    for _ in range(20):  # what is over 1 is shared among the rest
        odds = (odds * count / odds.sum()).clamp(max=1)
    marks = (torch.arange(count) + torch.rand(1)).to(odds.device) * odds.sum() / count
    rows = torch.searchsorted(odds.cumsum(0), marks).clamp(max=len(odds) - 1)
    return rows, odds.sum() / len(odds) / odds[rows]


def _log_odds_of_any(log_odds: Tensor, accepted: Tensor) -> Tensor:
    """Any of several answers may be right."""
    return log_odds.masked_fill(~accepted, -torch.inf).logsumexp(dim=1)


def _disagreement(logits: Tensor, taught: Tensor, accepted: Tensor) -> Tensor:
    """From the teacher, wherever it is not wrong. To it, each new label is just another sign."""
    old = taught.shape[1] - 1
    # Its doubts about a new sign, which it never learnt, are not worth keeping.
    is_known = accepted[:, :old].any(1) | accepted[:, -1]
    as_taught = torch.cat([logits[:, :old], logits[:, old:].logsumexp(1, keepdim=True)], dim=1)
    accepted = torch.cat([accepted[:, :old], accepted[:, old:].any(1, keepdim=True)], dim=1)
    ours, theirs = (functional.log_softmax(x / _SOFTENING, dim=1) for x in (as_taught, taught))
    gaps = functional.kl_div(ours, theirs, reduction="none", log_target=True).sum(dim=1)
    is_right = accepted.gather(1, taught.argmax(dim=1, keepdim=True))[:, 0]
    return (gaps * (is_right & is_known)).mean() * _SOFTENING**2
