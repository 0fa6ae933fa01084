"""The reader: a small CNN that names a crop."""

import torch
from torch import Tensor, nn

_LAYERS = ((32, 5, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1), (128, 3, 2), (128, 3, 1), (128, 3, 2))
"""Channels, kernel and stride of each convolution."""
_STRIDE = 16
_HIDDEN = 256
_LEAST_SPREAD = 3.0  # grey levels; keeps a blank crop's noise from being blown up


class Reader(nn.Module):
    def __init__(self, classes: int, side: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        before = 3
        for channels, kernel, stride in _LAYERS:
            layers += _block(before, channels, kernel, stride, padding=kernel // 2)
            before = channels
        # As wide as the map that is left, so that it knows which digit stands where.
        layers += _block(before, _HIDDEN, side // _STRIDE, stride=1, padding=0)
        self.features = nn.Sequential(*layers)
        self.classify = nn.Linear(_HIDDEN, classes)

    def forward(self, crops: Tensor) -> Tensor:
        """Logits for uint8 RGB crops shaped (n, side, side, 3), whatever their exposure."""
        pixels = crops.float()
        centred = pixels - pixels.mean(dim=(1, 2, 3), keepdim=True)
        spread = (centred * centred).mean(dim=(1, 2, 3), keepdim=True).sqrt() + _LEAST_SPREAD
        features = self.features((centred / spread).permute(0, 3, 1, 2))
        logits: Tensor = self.classify(features.flatten(1))
        return logits

    def with_new_labels(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Widens the last layer of a reader of fewer labels. New ones start as a rare "other"."""
        weight, bias = weights["classify.weight"], weights["classify.bias"]
        old, new = len(bias) - 1, self.classify.out_features - len(bias)
        rows = torch.tensor([*range(old), *[old] * (new + 1)])
        bias = bias[rows]
        bias[old:-1] -= 3
        return {"classify.weight": weight[rows], "classify.bias": bias}


def _block(before: int, channels: int, kernel: int, stride: int, padding: int) -> list[nn.Module]:
    convolution = nn.Conv2d(before, channels, kernel, stride, padding, bias=False)
    return [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
