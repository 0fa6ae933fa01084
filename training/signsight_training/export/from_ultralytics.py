"""Makes a one-stage model folder of a user's Ultralytics `.pt` or `.onnx`."""

import logging
import math
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from signsight_core.detection import Detection, Floats, Pixels
from signsight_core.errors import ModelError
from signsight_models.agreement import Agreement, compare
from signsight_models.backend import Network
from signsight_models.cascade import Cascade
from signsight_models.cpu.backend import CpuBackend
from signsight_models.cpu.onnxruntime_runner import OnnxRuntimeNetwork
from signsight_models.cpu.openvino_runner import OpenVinoNetwork
from signsight_models.manifest import Manifest, onnx_path
from signsight_training.datasets.corpus import Picture
from signsight_training.export.folder import install, require_no_model
from signsight_training.export.quantising import quantise
from signsight_training.export.samples import drawn_frames, sample_scenes
from signsight_training.export.to_onnx import LEAST_AGREEMENT, canvas_of, detect_each
from signsight_training.export.ultralytics_source import UltralyticsSource
from signsight_training.export.wrapping import as_finder

log = logging.getLogger(__name__)

_MIN_SCORE = 0.25  # Ultralytics' own default
_DRAWN_FRAMES = 4
_FEWEST_FOR_INT8 = 40
_SAME_SCORE = 0.01


def export_ultralytics(file: Path, out: Path, scenes: Sequence[Picture]) -> None:
    """Without `scenes` there is nothing to calibrate INT8 on, and the model stays in float."""
    require_no_model(out)
    with tempfile.TemporaryDirectory() as temporary:
        staging = Path(temporary)
        try:
            manifest = _stage(file, staging, sample_scenes(scenes))
        except ModelError as error:
            raise ModelError(f"{file}: {error}") from error
        install(staging.glob("finder.*.onnx"), out)
    manifest.save(out)
    log.info("The model is in %s, and reports %s", out, ", ".join(manifest.default_signs))


def _stage(file: Path, staging: Path, real: list[Pixels]) -> Manifest:
    source = UltralyticsSource(file, staging)
    manifest = _manifest(file, source)
    exact, rounded = (onnx_path(staging, "finder", kind) for kind in ("float", "int8"))
    onnx.save(as_finder(source.graph, len(source.labels), staging), exact)

    drawn = _canvases(drawn_frames(_DRAWN_FRAMES), manifest)
    checking = real[1::2]
    runners = OpenVinoNetwork(exact), OnnxRuntimeNetwork(exact)
    for canvases in [np.concatenate(drawn), *_canvases(checking[:_DRAWN_FRAMES], manifest)]:
        expected_rows = source(canvases)
        # ONNX Runtime takes them as one batch, as a GPU will.
        for runner in runners:
            _require_same_best(expected_rows, runner(canvases), canvases)
    log.info("Checked: the float export gives each frame the best score that its source does")

    expected = _detect(source, checking, manifest)

    def agreement(path: Path, kind: str) -> Agreement:
        found = compare(expected, _detect(OpenVinoNetwork(path), checking, manifest), _MIN_SCORE)
        counts = found.matched, found.confident
        log.info("The %s export agrees with its source on %d of %d confident boxes", kind, *counts)
        return found

    reason = "give --data, with scenes in which the model finds signs"
    if checking and (in_float := agreement(exact, "float")).confident:
        if in_float.share < LEAST_AGREEMENT:
            raise ModelError(f"the float export agrees on under {LEAST_AGREEMENT:.0%} of its boxes")
        reason = f"checking it takes {_FEWEST_FOR_INT8} confident boxes, so give more --data"
        if in_float.confident >= _FEWEST_FOR_INT8:
            quantise(exact, rounded, _canvases(real[0::2], manifest))
            if agreement(rounded, "int8").share >= LEAST_AGREEMENT:
                return manifest
            reason = f"it must agree on {LEAST_AGREEMENT:.0%}"
    log.info("The model will run in float on a CPU too. For INT8, %s", reason)
    shutil.copyfile(exact, rounded)
    return manifest


def _manifest(file: Path, source: UltralyticsSource) -> Manifest:
    long_side = source.long_side
    if source.inlet.size is None:
        step = 5 * source.stride  # canvases' short sides are fifths of it
        long_side = step * max(1, round(long_side / step))
    return Manifest(
        name=file.stem,
        architecture="ultralytics",
        labels=source.labels,
        default_signs=tuple(dict.fromkeys(source.labels)),
        long_side=long_side,
        min_score=_MIN_SCORE,
        smallest_box=0,
        reader=None,
        credits=(file.name,),
    )


def _canvases(frames: Sequence[Pixels], manifest: Manifest) -> list[Pixels]:
    return [canvas_of(frame, manifest.long_side) for frame in frames]


def _detect(finder: Network, frames: Sequence[Pixels], manifest: Manifest) -> list[list[Detection]]:
    return detect_each(Cascade(manifest, CpuBackend(finder), manifest.long_side), frames)


def _require_same_best(expected: Floats, found: Floats, canvases: Pixels) -> None:
    """A check that needs no confident box, since the model may know none of our drawn signs."""
    height, width = canvases.shape[1:3]
    for (best, second, *_), rows in zip(expected, found, strict=True):
        if not best[4]:  # a graph with its own NMS has its own threshold too
            continue
        alike = rows[np.isclose(rows[:, 4], best[4], rtol=_SAME_SCORE, atol=0)]
        corners = np.vstack([best, alike])[:, :4].clip(0, [width, height] * 2)
        is_same = (abs(corners[1:] - corners[0]).max(axis=1) < 2) & (alike[:, 5] == best[5])
        is_tied = math.isclose(best[4], second[4], rel_tol=_SAME_SCORE)
        is_best = math.isclose(best[4], rows[0, 4], rel_tol=_SAME_SCORE)
        if not (is_best and (is_tied or is_same.any())):
            raise ModelError("its export does not find what Ultralytics finds with it")
