"""Holds a model folder's networks against its `model.json`, before anything is served.

Labels are matched to a network's outputs by position, so one label too few would shift the rest.
"""

import json
import threading
from pathlib import Path
from typing import Any

from signsight_core.errors import ModelError
from signsight_models import libraries
from signsight_models.canvas import canvases
from signsight_models.manifest import MANIFEST_NAME, Manifest, Precision, onnx_path

LABELS_KEY = "labels"
"""In the ONNX metadata of the network that names signs: its labels in order, as JSON."""

_FINDER_COLUMNS = 6
_FIRST_USE = threading.Lock()  # two threads deadlock if OpenVINO's bindings are new to both


def check_networks(folder: Path, manifest: Manifest, precision: Precision) -> None:
    """Raises ModelError unless the networks take and return what the manifest says."""
    described = folder / MANIFEST_NAME
    with _FIRST_USE:
        path = onnx_path(folder, "finder", precision)
        network = _read(path)
        width, height = canvases(manifest.long_side)[0]
        stated = f"long_side is {manifest.long_side} in {described}"
        shape = _output_shape(network, path, [1, height, width, 3], stated)
        if len(shape) != 3 or shape[2] != _FINDER_COLUMNS:
            raise ModelError(f"{path} is not a finder: it does not answer with rows of boxes")
        if manifest.reader is None:
            classes = _finder_classes(network)
        else:
            path, side = onnx_path(folder, "reader", precision), manifest.reader.side
            stated = f"the reader's side is {side} in {described}"
            network = _read(path)
            shape = _output_shape(network, path, [1, side, side, 3], stated)
            if len(shape) != 2 or shape[1] is None:
                raise ModelError(f"{path} is not a reader: it does not answer with probabilities")
            classes = shape[1] - 1  # the last stands for none of them
        trained = _trained_labels(network)
    if classes not in (None, len(manifest.labels)):
        raise ModelError(
            f"{described} lists {len(manifest.labels)} labels, but {path.name} was trained on "
            f"{classes}: restore the labels. To report fewer signs, edit default_signs"
        )
    # A label may be given a new name, but not the place of another.
    for label, own in zip(manifest.labels, trained, strict=False):
        if label != own and label in trained:
            raise ModelError(
                f"{described} lists {label!r} where {path.name} was trained on {own!r}: "
                "restore the order of the labels"
            )


def _trained_labels(network: Any) -> list[str]:
    """Empty for a network that does not carry them."""
    key = ["framework", LABELS_KEY]
    return json.loads(network.get_rt_info(key).astype(str)) if network.has_rt_info(key) else []


def _read(path: Path) -> Any:
    """With OpenVINO whichever runtime will serve, since every install has it."""
    libraries.configure()
    import openvino

    if not path.is_file():
        raise ModelError(f"{path} is missing: run `signsight export {path.parent}`")
    try:
        return openvino.Core().read_model(path.read_bytes())
    except RuntimeError as error:
        raise ModelError(f"{path} is not a readable ONNX model") from error


def _output_shape(network: Any, path: Path, shape: list[int], stated: str) -> list[int | None]:
    """None for an axis whose length depends on the picture."""
    if [each.element_type.get_type_name() for each in network.inputs] != ["u8"]:
        raise ModelError(f"{path} does not take pictures as bytes: make it with `signsight export`")
    refusal = ModelError(f"{path} cannot take pictures of {shape[2]}x{shape[1]}, yet {stated}")
    taken = network.input().partial_shape
    if not taken.compatible(type(taken)(shape)):
        raise refusal
    try:
        network.reshape(shape)
    except RuntimeError as error:
        raise refusal from error
    return [_length(axis) for axis in network.output(0).partial_shape]


def _finder_classes(network: Any) -> int | None:
    """A finder answers with class numbers, so their count shows only where it picks among them."""
    for operation in reversed(network.get_ordered_ops()):
        if "ArgMax" in operation.friendly_name and operation.get_type_name() == "TopK":
            return _length(operation.input(0).get_partial_shape()[-1])
    return None


def _length(axis: Any) -> int | None:
    return int(axis.get_length()) if axis.is_static else None
