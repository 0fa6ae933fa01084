"""Exports a model folder's weights to ONNX, and refuses an export that disagrees with them."""

import json
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from signsight_core.detection import Detection, Pixels, Size
from signsight_core.errors import ModelError
from signsight_core.geometry import widen
from signsight_core.media.planes import Decoded
from signsight_core.media.resampling import cut_crop
from signsight_models.agreement import compare
from signsight_models.canvas import place
from signsight_models.cascade import Cascade
from signsight_models.cpu.backend import CpuBackend, draw_canvases
from signsight_models.engine import Engine
from signsight_models.gpu.half_precision import pack_kernels
from signsight_models.loading import load_backend
from signsight_models.manifest import STORED_PRECISIONS, Manifest, NetworkName, onnx_path
from signsight_models.network_check import LABELS_KEY
from signsight_training.datasets.corpus import Picture
from signsight_training.export.folder import install
from signsight_training.export.quantising import quantise
from signsight_training.export.samples import drawn_frames, sample_scenes
from signsight_training.networks.graphs import as_network
from signsight_training.networks.weights import load_graph

log = logging.getLogger(__name__)

LEAST_AGREEMENT = 0.98
_DRAWN_FRAMES = 32
OPSET = 18
FREE_AXES = {"finder": {0: "batch", 1: "height", 2: "width"}, "reader": {0: "batch"}}


def export_onnx(folder: Path, scenes: Sequence[Picture]) -> None:
    """`scenes` make the calibration and the check more telling, but may be empty."""
    manifest = Manifest.load(folder)
    graphs = {name: load_graph(folder, manifest, name) for name in manifest.networks}
    checkpoint = Cascade(
        manifest, CpuBackend(*map(as_network, graphs.values())), manifest.long_side
    )
    chosen = sample_scenes(scenes)
    frames = chosen + drawn_frames(_DRAWN_FRAMES)
    log.info("Calibrating and checking on %d real and %d drawn frames", len(chosen), _DRAWN_FRAMES)
    calibrating, checking = frames[0::2], frames[1::2]
    inputs = _network_inputs(calibrating, checkpoint, manifest)
    expected = detect_each(checkpoint, checking)

    # The folder's files are replaced only once the new ones have passed.
    with tempfile.TemporaryDirectory() as temporary:
        staging = Path(temporary)
        for name, graph in graphs.items():
            exact = onnx_path(staging, name, "float")
            write_onnx(graph, inputs[name][0], exact, FREE_AXES[name])
            quantise(exact, onnx_path(staging, name, "int8"), inputs[name])
            if manifest.reader:
                model = onnx.load(exact)
                pack_kernels(model.graph)
                onnx.save(model, exact)
        for precision in STORED_PRECISIONS:
            record_labels(onnx_path(staging, manifest.networks[-1], precision), manifest.labels)
            backend = load_backend(
                staging, manifest, Engine("cpu", "openvino", precision), manifest.long_side
            )
            found = detect_each(Cascade(manifest, backend, manifest.long_side), checking)
            _require_agreement(expected, found, manifest, precision)
        install(staging.glob("*.onnx"), folder)


def record_labels(path: Path, labels: Sequence[str]) -> None:
    """So that a `model.json` whose labels have been reordered is refused."""
    model = onnx.load(path)
    model.metadata_props.add(key=LABELS_KEY, value=json.dumps(labels))
    onnx.save(model, path)


def detect_each(cascade: Cascade[Decoded], frames: Sequence[Pixels]) -> list[list[Detection]]:
    return [cascade.detect([frame])[0] for frame in frames]


def canvas_of(frame: Pixels, long_side: int) -> Pixels:
    """A batch of one."""
    return draw_canvases([frame], [place(Size(frame.shape[1], frame.shape[0]), long_side)])


def _network_inputs(
    frames: Sequence[Pixels], cascade: Cascade[Decoded], manifest: Manifest
) -> dict[NetworkName, list[Pixels]]:
    canvases, crops = [], []
    for frame in frames:
        canvases.append(canvas_of(frame, manifest.long_side))
        if spec := manifest.reader:
            boxes = [widen(candidate.box, spec.margin) for candidate in cascade.find([frame])[0]]
            whole = 0, 0, frame.shape[1], frame.shape[0]
            crops.append(np.stack([cut_crop(frame, b, spec.side) for b in [*boxes, whole]]))
    return {"finder": canvases, "reader": crops}


def write_onnx(
    graph: torch.nn.Module, example: Pixels, path: Path, free_axes: dict[int, str]
) -> None:
    axes = {"pixels": free_axes, "answers": {0: "batch"}} if free_axes else {}
    write_graph(graph, {"pixels": torch.from_numpy(example)}, ["answers"], path, axes)


def write_graph(
    graph: torch.nn.Module,
    examples: dict[str, torch.Tensor],
    outputs: list[str],
    path: Path,
    free_axes: dict[str, dict[int, str]],
) -> None:
    with warnings.catch_warnings(action="ignore"):  # the agreement check covers what it warns of
        torch.onnx.export(
            graph,
            tuple(examples.values()),
            path,
            input_names=list(examples),
            output_names=outputs,
            dynamic_axes=free_axes or None,
            opset_version=OPSET,
            dynamo=False,
        )


def _require_agreement(
    expected: list[list[Detection]], found: list[list[Detection]], manifest: Manifest, kind: str
) -> None:
    agreement = compare(expected, found, manifest.min_score)
    if not agreement.confident:
        raise ModelError(
            "the model is confident of no box, so its export cannot be checked: "
            "train it for longer, or give scenes with its signs as --data"
        )
    verdict = (
        f"the {kind} export agrees with its checkpoint on {agreement.matched} of "
        f"{agreement.confident} confident boxes ({agreement.share:.1%})"
    )
    if agreement.share < LEAST_AGREEMENT:
        raise ModelError(f"{verdict}, and {LEAST_AGREEMENT:.0%} are required")
    log.info("Checked: %s", verdict)
