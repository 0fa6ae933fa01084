"""Makes a finder of a graph that Ultralytics wrote: bytes in, any batch, our slots out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, compose, helper, numpy_helper, version_converter
from onnx.utils import Extractor
from torch import Tensor, nn
from torch.nn import functional

from signsight_core.detection import Size
from signsight_core.errors import ModelError
from signsight_core.media.resampling import PADDING_GREY
from signsight_training.export.to_onnx import FREE_AXES, OPSET, write_graph
from signsight_training.networks.finder import finder_input
from signsight_training.networks.slots import best_slots


@dataclass(frozen=True)
class Inlet:
    """What the graph takes. None stands for any."""

    batch: int | None
    size: Size | None

    @classmethod
    def of(cls, model: onnx.ModelProto) -> "Inlet":
        shape = model.graph.input[0].type.tensor_type.shape
        batch, channels, height, width = (axis.dim_value or None for axis in shape.dim)
        if channels != 3:
            raise ModelError(f"it takes {channels} channels, and frames have 3")
        return cls(batch, Size(width, height) if width and height else None)


class Before(nn.Module):
    """Canvases as the graph takes them, and the canvas pixels across and down in one of its own."""

    def __init__(self, fixed: Size | None) -> None:
        super().__init__()
        self._fixed = fixed

    def forward(self, canvases: Tensor) -> tuple[Tensor, Tensor]:
        pixels = finder_input(canvases, cascade=False)
        if self._fixed is None:
            return pixels, torch.ones(1, 4, 1)
        # Whole numbers in tensors, so that the trace serves every canvas and INT8 leaves them be.
        height, width = (torch.as_tensor(side) for side in canvases.shape[1:3])
        across = (width * self._fixed.height // height).clamp(max=self._fixed.width)
        down = (height * self._fixed.width // width).clamp(max=self._fixed.height)
        pixels = functional.interpolate(pixels, (down, across), mode="bilinear")  # type: ignore[arg-type]
        margins = 0, self._fixed.width - across, 0, self._fixed.height - down
        scale = torch.stack([width / across, height / down] * 2).reshape(1, 4, 1)
        return functional.pad(pixels, margins, value=PADDING_GREY / 255), scale  # type: ignore[arg-type]


class _After(nn.Module):
    def __init__(self, classes: int, *, has_corners: bool) -> None:
        super().__init__()
        self._classes, self._has_corners = classes, has_corners

    def forward(self, predictions: Tensor, scale: Tensor) -> Tensor:
        boxes = predictions[:, :4] * scale
        if self._has_corners:
            low, high = boxes[:, :2], boxes[:, 2:]
            boxes = torch.cat([(low + high) / 2, high - low], dim=1)
        return best_slots(boxes, predictions[:, 4:], self._classes)


def as_finder(model: onnx.ModelProto, classes: int, scratch: Path) -> onnx.ModelProto:
    if any(t.data_type in (TensorProto.FLOAT16, TensorProto.INT8) for t in model.graph.initializer):
        raise ModelError("it is FP16 or INT8: give the .pt file, or an ONNX file in full precision")
    core, has_corners = _up_to_predictions(model)
    canvases, predictions = torch.zeros(1, 96, 160, 3).byte(), torch.zeros(1, 4 + classes, 315)
    write_graph(
        Before(Inlet.of(model).size),
        {"pixels": canvases},
        ["levels", "scale"],
        scratch / "before.onnx",
        {"pixels": FREE_AXES["finder"]},
    )
    write_graph(
        _After(classes, has_corners=has_corners),
        {"predictions": predictions, "factors": torch.ones(1, 4, 1)},
        ["answers"],
        scratch / "after.onnx",
        {"predictions": {0: "batch", 2: "anchors"}, "answers": {0: "batch"}},
    )
    opset = max(OPSET, *(each.version for each in core.opset_import if not each.domain))
    before, core, after = (
        _prepared(part, f"{name}/", opset, max(core.ir_version, 8))
        for name, part in (
            ("before", onnx.load(scratch / "before.onnx")),
            ("core", core),
            ("after", onnx.load(scratch / "after.onnx")),
        )
    )
    finder = compose.merge_models(before, core, [("levels", core.graph.input[0].name)])
    joints = [(core.graph.output[0].name, "predictions"), ("scale", "factors")]
    finder = compose.merge_models(finder, after, joints)
    del finder.opset_import[1:]  # merging lists it once for each part
    return finder


def _up_to_predictions(model: onnx.ModelProto) -> tuple[onnx.ModelProto, bool]:
    """The graph as far as every anchor's box and scores, and whether those boxes are corners.

    What follows, in an end-to-end model or one with its own NMS, ours replaces.
    """
    graph = model.graph
    scores = {node.output[0] for node in graph.node if node.op_type == "Sigmoid"}
    joins = [n.output[0] for n in graph.node if n.op_type == "Concat" and n.input[-1] in scores]
    if not joins:
        raise ModelError("its head is not YOLO's")
    has_corners = joins[-1] != graph.output[0].name
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    del copy.graph.value_info[:]  # those shapes are for one batch
    copy.graph.output[0].CopyFrom(
        helper.make_tensor_value_info(joins[-1], TensorProto.FLOAT, ["batch", None, None])
    )
    copy.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    if Inlet.of(model).batch:
        _free_the_batch(copy.graph)
    return Extractor(copy).extract_model([graph.input[0].name], joins[-1:]), has_corners


def _free_the_batch(graph: onnx.GraphProto) -> None:
    """A static export holds its batch size only as the first number of each Reshape."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]]).astype(np.int64)
            shape[0] = 0 if -1 in shape[1:] else -1  # 0 copies the input's, and -1 takes the rest
            node.input[1] = f"{node.output[0]}.shape"
            graph.initializer.append(numpy_helper.from_array(shape, node.input[1]))
            del node.attribute[:]  # `allowzero`


def _prepared(part: onnx.ModelProto, prefix: str, opset: int, ir_version: int) -> onnx.ModelProto:
    """Parts merge only if they are of one version and share no names."""
    part = version_converter.convert_version(part, opset)
    part.ir_version = ir_version
    del part.graph.value_info[:]
    keeps_names = prefix != "core/"
    return compose.add_prefix(
        part, prefix, rename_inputs=not keeps_names, rename_outputs=not keeps_names
    )
