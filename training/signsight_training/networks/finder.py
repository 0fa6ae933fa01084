"""The finder, and the stock one-stage detectors that can stand in for the whole cascade."""

import copy
from collections.abc import Collection
from typing import Any

from torch import Tensor, nn
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import DetectionModel

from signsight_core.errors import SettingError
from signsight_models.manifest import CASCADE
from signsight_training.networks.refiner import Refiner

# YOLOv5's parts, cut down to a millisecond or so of one core.
_LAYERS: list[Any] = [
    [-1, 1, "Conv", [16, 3, 2]],
    [-1, 1, "Conv", [32, 3, 2]],
    [-1, 1, "Conv", [64, 3, 2]],  # a far sign is one cell here, and 32 channels lose too much of it
    [-1, 1, "Bottleneck", [64, True, 1, [1, 3], 0.5]],
    [-1, 1, "Bottleneck", [64, True, 1, [1, 1], 1.0]],  # 4: stride 8, where most signs are
    [-1, 1, "Conv", [64, 3, 2]],
    [-1, 1, "Bottleneck", [64, True, 1, [3, 1], 1.0]],  # 6: stride 16
    [-1, 1, "Conv", [96, 3, 2]],
    [-1, 1, "Bottleneck", [96, True, 1, [3, 1], 1.0]],
    [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
    [[-1, 6], 1, "Concat", [1]],
    [-1, 1, "Conv", [64, 1, 1]],
    [-1, 1, "Conv", [32, 3, 1]],  # 12: stride 16
    [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
    [[-1, 4], 1, "Concat", [1]],
    [-1, 1, "Conv", [32, 1, 1]],
    [-1, 1, "Conv", [32, 3, 1]],  # 16: stride 8
    [[16, 12], 1, "Detect", ["nc"]],
]
# Model folders of release 0.1.0 hold weights for these, and for Ultralytics' whole head,
# but for no refiner.
_FIRST_LAYERS: list[Any] = [
    [-1, 1, "Conv", [16, 3, 2]],
    [-1, 1, "Conv", [32, 3, 2]],
    [-1, 1, "Conv", [32, 3, 2]],
    [-1, 2, "Bottleneck", [32, True, 1, [3, 3], 1.0]],
    [-1, 1, "Conv", [64, 3, 2]],
    [-1, 1, "C3", [64]],
    [-1, 1, "SPPF", [64, 5]],
    [-1, 1, "Conv", [32, 1, 1]],
    [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
    [[-1, 3], 1, "Concat", [1]],
    [-1, 1, "Conv", [32, 1, 1]],
    [[10, 7], 1, "Detect", ["nc"]],
]
_FIRST_HEAD = "model.11.cv2.0.0.conv.weight"


def build_finder(architecture: str, classes: int, stored: Collection[str] = ()) -> DetectionModel:
    """`architecture` is CASCADE, or the name of one of Ultralytics' own, such as yolov5n.

    `stored` names the tensors of weights that it is to take.
    """
    if architecture != CASCADE:
        try:
            return DetectionModel(f"{architecture}.yaml", nc=classes, verbose=False)
        except FileNotFoundError as error:
            raise SettingError(
                f"unknown architecture {architecture}: use {CASCADE} or a name like yolov5n"
            ) from error
    if _FIRST_HEAD in stored:
        return _built_from(_FIRST_LAYERS, classes)
    finder = _built_from(_LAYERS, classes)
    # The head's own convolutions, apart for boxes and scores, would take a sixth of the time.
    head = finder.model[-1]
    for branches in (head.cv2, head.cv3):
        for level, (first, *_, last) in enumerate(branches):
            branches[level] = nn.Sequential(nn.Conv2d(first.conv.in_channels, last.out_channels, 1))
    head.bias_init()
    finder.refiner = Refiner()
    return finder


def _built_from(layers: list[Any], classes: int) -> DetectionModel:
    usual_activation = Conv.default_act
    # ReLU fuses into INT8 convolutions.
    config = {"activation": "nn.ReLU()", "reg_max": 1, "nc": classes, "head": []}
    try:
        return DetectionModel(config | {"backbone": copy.deepcopy(layers)}, verbose=False)
    finally:
        Conv.default_act = usual_activation  # a config's activation outlives its model


def refiner_of(finder: nn.Module | None) -> Refiner | None:
    return getattr(finder, "refiner", None)


def finder_input(canvases: Tensor, *, cascade: bool) -> Tensor:
    """uint8 (n, height, width, 3) as the network takes it. Stock models keep their own scale."""
    levels = canvases.float() / 255
    # The root lifts signs in deep shade, which so narrow a network would otherwise miss.
    return (levels.sqrt() if cascade else levels).permute(0, 3, 1, 2)
