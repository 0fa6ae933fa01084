"""Float ONNX to INT8 ONNX, in the QDQ form that both runtimes read."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from signsight_core.detection import Pixels
from signsight_models.gpu.half_precision import leading_to_convolutions

# Transposing the input as bytes is free, since runtimes keep channels last; as floats it is not.
_CARRY_INT8 = ("Add", "Concat", "MaxPool", "Resize", "Transpose")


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
            nodes_to_quantize=[node.name for node in leading_to_convolutions(graph)],
            per_channel=True,
            reduce_range=True,  # full 8-bit weights overflow on CPUs without VNNI
            activation_type=QuantType.QUInt8,
            extra_options={
                "OpTypesToExcludeOutputQuantization": ["Conv"],
                "ForceQuantizeNoInputCheck": True,
            },
        )
    finally:
        logging.disable(logging.NOTSET)
    quantised = onnx.load(target)
    _keep_first_filters_balanced(graph, quantised.graph)
    onnx.save(quantised, target)


def _keep_first_filters_balanced(exact: onnx.GraphProto, quantised: onnx.GraphProto) -> None:
    """Round the filters that see pixels so that each keeps its sum.

    They find faint edges and tints as small differences of bright values. Rounded one by one,
    their weights no longer cancel, which is most of what INT8 costs the finder.
    """
    stored = {tensor.name: tensor for tensor in quantised.initializer}
    for tensor in exact.initializer:
        rounded = stored.get(f"{tensor.name}_quantized")
        if rounded is not None and len(tensor.dims) == 4 and tensor.dims[1] == 3:
            scales = numpy_helper.to_array(stored[f"{tensor.name}_scale"])
            steps = numpy_helper.to_array(tensor).reshape(len(scales), -1) / scales[:, None]
            weights = np.diff(steps.cumsum(axis=1).round(), axis=1, prepend=0).clip(-64, 64)
            balanced = weights.reshape(tuple(tensor.dims)).astype(np.int8)
            rounded.CopyFrom(numpy_helper.from_array(balanced, rounded.name))
