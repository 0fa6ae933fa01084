"""An untrained stock detector as ONNX, for timing beside ours."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import DetectionModel

from signsight_core.detection import Pixels
from signsight_core.selection import MAIN_SIGNS
from signsight_training.export.quantising import quantise
from signsight_training.export.to_onnx import write_onnx
from signsight_training.networks.finder import build_finder, finder_input
from signsight_training.networks.graphs import FinderGraph


class _EndToEnd(nn.Module):
    """A detector that needs no NMS, and picks its best boxes itself."""

    def __init__(self, detector: DetectionModel) -> None:
        super().__init__()
        head = detector.model[-1]
        head.export, head.end2end = True, True
        self.detector = detector.eval().fuse(verbose=False)

    def forward(self, canvases: Tensor) -> Tensor:
        answers: Tensor = self.detector(finder_input(canvases, cascade=False))
        return answers


def export_untrained(architecture: str, folder: Path, canvases: Sequence[Pixels]) -> None:
    """Writes float.onnx and int8.onnx, for the canvases' shape alone, taking bytes as ours do.

    Both answer with rows of x1, y1, x2, y2, score and class.
    """
    detector = build_finder(architecture, len(MAIN_SIGNS))
    # Left at their initial statistics, activations fade to denormals, which would slow it unfairly.
    for layer in detector.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        detector.train()(finder_input(torch.from_numpy(canvases[0]), cascade=False))
    is_end_to_end = hasattr(detector.model[-1], "one2one_cv2")
    graph = _EndToEnd(detector) if is_end_to_end else FinderGraph(detector, cascade=False)
    write_onnx(graph.eval(), canvases[0], folder / "float.onnx", free_axes={})
    quantise(folder / "float.onnx", folder / "int8.onnx", canvases)
