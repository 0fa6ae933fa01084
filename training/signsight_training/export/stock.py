"""An untrained stock detector as ONNX, for timing beside ours."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from signsight_models.detection import Pixels
from signsight_training.catalogue import DEFAULT_SIGNS
from signsight_training.export.quantising import quantise
from signsight_training.export.to_onnx import write_onnx
from signsight_training.networks.finder import build_finder, finder_input


class _Stock(nn.Module):
    def __init__(self, architecture: str) -> None:
        super().__init__()
        self.detector = build_finder(architecture, len(DEFAULT_SIGNS))

    def forward(self, canvases: Tensor) -> Tensor:
        answers: Tensor = self.detector(finder_input(canvases, cascade=False))
        return answers


def export_untrained(architecture: str, folder: Path, canvases: Sequence[Pixels]) -> None:
    """Writes float.onnx and int8.onnx, for the canvases' shape alone, taking bytes as ours do."""
    stock = _Stock(architecture)
    # Left at their initial statistics, activations fade to denormals, which would slow it unfairly.
    for layer in stock.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        stock.train()(torch.from_numpy(canvases[0]))
    head = stock.detector.model[-1]
    head.export, head.end2end = True, True
    stock.detector.eval().fuse(verbose=False)
    write_onnx(stock.eval(), canvases[0], folder / "float.onnx", free_axes={})
    quantise(folder / "float.onnx", folder / "int8.onnx", canvases)
