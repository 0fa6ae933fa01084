"""The reader: a small CNN that names a crop."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from signsight_training.networks.layers import block, standardised

WIDTHS = (32, 32, 80, 80, 160, 160, 160, 384)
"""The channels of each convolution, in a reader that is trained from nothing."""
_LAYERS = ((5, 2), (3, 1), (3, 2), (3, 1), (3, 2), (3, 1), (3, 2))
"""Kernel and stride of all but the last."""
_STRIDE = 16


class Reader(nn.Module):
    def __init__(self, classes: int, side: int, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        before = 3
        for channels, (kernel, stride) in zip(widths[:-1], _LAYERS, strict=True):
            layers += block(before, channels, kernel, stride, padding=kernel // 2)
            before = channels
        # As wide as the map that is left, so that it knows which digit stands where.
        layers += block(before, widths[-1], side // _STRIDE, stride=1, padding=0)
        self.features = nn.Sequential(*layers)
        self.classify = nn.Linear(widths[-1], classes)

    def forward(self, crops: Tensor) -> Tensor:
        """Logits for uint8 RGB crops shaped (n, side, side, 3), whatever their exposure."""
        logits: Tensor = self.classify(self.features(standardised(crops)).flatten(1))
        return logits

    def freeze_labels(self, count: int) -> None:
        """Holds the last layer still for the first `count` labels, and for "other".

        A label that fine-tuning never shows would only ever be pushed down.
        """
        learns = torch.zeros_like(self.classify.bias)
        learns[count:-1] = 1
        for tensor, mask in ((self.classify.weight, learns[:, None]), (self.classify.bias, learns)):
            tensor.register_hook(mask.mul)  # type: ignore[no-untyped-call]

    def with_new_labels(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Widens the last layer of a reader of fewer labels. New ones start as a rare "other"."""
        weight, bias = weights["classify.weight"], weights["classify.bias"]
        old, new = len(bias) - 1, self.classify.out_features - len(bias)
        rows = torch.tensor([*range(old), *[old] * (new + 1)])
        bias = bias[rows]
        bias[old:-1] -= 3
        return {"classify.weight": weight[rows], "classify.bias": bias}


def widths_in(weights: dict[str, Tensor]) -> list[int]:
    """A stored reader's, since each release's may differ."""
    return [len(weights[f"features.{3 * layer}.weight"]) for layer in range(len(WIDTHS))]
