"""The finder, and the stock one-stage detectors that can stand in for the whole cascade."""

import copy
from typing import Any

from torch import Tensor
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import DetectionModel

from signsight_core.errors import SettingError
from signsight_models.manifest import CASCADE

# YOLOv5's parts, cut down to a millisecond or so of one core. ReLU fuses into INT8 convolutions.
_FINDER: dict[str, Any] = {
    "activation": "nn.ReLU()",
    "reg_max": 1,
    "backbone": [
        [-1, 1, "Conv", [16, 3, 2]],
        [-1, 1, "Conv", [32, 3, 2]],
        [-1, 1, "Conv", [32, 3, 2]],
        [-1, 2, "Bottleneck", [32, True, 1, [3, 3], 1.0]],  # 3: stride 8, where most signs are
        [-1, 1, "Conv", [64, 3, 2]],
        [-1, 1, "C3", [64]],
        [-1, 1, "SPPF", [64, 5]],
    ],
    "head": [
        [-1, 1, "Conv", [32, 1, 1]],  # 7: stride 16
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 3], 1, "Concat", [1]],
        [-1, 1, "Conv", [32, 1, 1]],  # 10: stride 8
        [[10, 7], 1, "Detect", ["nc"]],
    ],
}


def build_finder(architecture: str, classes: int) -> DetectionModel:
    """`architecture` is CASCADE, or the name of one of Ultralytics' own, such as yolov5n."""
    usual_activation = Conv.default_act
    config = copy.deepcopy(_FINDER) | {"nc": classes} if architecture == CASCADE else None
    try:
        return DetectionModel(config or f"{architecture}.yaml", nc=classes, verbose=False)
    except FileNotFoundError as error:
        raise SettingError(
            f"unknown architecture {architecture}: use {CASCADE} or a name like yolov5n"
        ) from error
    finally:
        Conv.default_act = usual_activation  # a config's activation outlives its model


def finder_input(canvases: Tensor, *, cascade: bool) -> Tensor:
    """uint8 (n, height, width, 3) as the network takes it. Stock models keep their own scale."""
    levels = canvases.float() / 255
    # The root lifts signs in deep shade, which so narrow a network would otherwise miss.
    return (levels.sqrt() if cascade else levels).permute(0, 3, 1, 2)
