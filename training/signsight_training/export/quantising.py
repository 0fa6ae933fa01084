"""Float ONNX to INT8 ONNX, in the QDQ form that both runtimes read."""

import logging
from collections.abc import Iterable
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from signsight_models.detection import Pixels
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
