"""Float ONNX to INT8 ONNX, in the QDQ form that both runtimes read."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from signsight_models.detection import Pixels

_CARRY_INT8 = ("Add", "Concat", "MaxPool", "Resize")


class _Calibration(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, batches: Iterable[Pixels]) -> None:
        self._feeds = ({name: batch} for batch in batches)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._feeds, None)


def quantise(source: Path, target: Path, batches: Iterable[Pixels]) -> None:
    """Only convolutions and what joins them become INT8. Decoding and NMS stay in float."""
    graph = onnx.load(source).graph
    logging.disable(logging.WARNING)  # it advises preprocessing that these graphs do not need
    try:
        quantize_static(
            source,
            target,
            _Calibration(graph.input[0].name, batches),
            op_types_to_quantize=["Conv", *_CARRY_INT8],
            nodes_to_quantize=list(_trunk(graph)),
            per_channel=True,
            reduce_range=True,  # full 8-bit weights overflow on CPUs without VNNI
            activation_type=QuantType.QUInt8,
            extra_options={"OpTypesToExcludeOutputQuantization": ["Conv"]},
        )
    finally:
        logging.disable(logging.NOTSET)
    model = onnx.load(target)
    _feed_bytes_directly(model.graph)
    onnx.save(model, target)


def _trunk(graph: onnx.GraphProto) -> Iterator[str]:
    """The convolutions, and the nodes that lead to one."""
    needed: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or needed.intersection(node.output):
            needed.update(node.input)
            yield node.name


def _feed_bytes_directly(graph: onnx.GraphProto) -> None:
    """Replace bytes -> float -> / 255 -> bytes with the bytes. The detour costs a millisecond."""
    makers = {node.output[0]: node for node in graph.node}
    for rounding in [node for node in graph.node if node.op_type == "QuantizeLinear"]:
        division = makers.get(rounding.input[0])
        if division is None or division.op_type != "Div":
            continue
        cast = makers[division.input[0]]
        if cast.op_type != "Cast":
            continue
        step = next(tensor for tensor in graph.initializer if tensor.name == rounding.input[1])
        step.CopyFrom(onnx.numpy_helper.from_array(np.array(1 / 255, np.float32), step.name))
        for node in graph.node:
            if node.input[:1] == [rounding.output[0]]:
                node.input[0] = cast.input[0]
        for node in (cast, division, rounding):
            graph.node.remove(node)
