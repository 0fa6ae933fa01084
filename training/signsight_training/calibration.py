"""Fits a cascade's scores to how often it is right, on scenes that it has not learnt from."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from signsight_core.detection import Detection, Pixels
from signsight_core.geometry import as_boxes, pairwise_iou, sides
from signsight_core.media.pictures import read_picture
from signsight_core.media.resampling import resize
from signsight_models.cascade import Cascade, evidence
from signsight_models.engine import Engine
from signsight_models.loading import load_backend
from signsight_models.manifest import Calibration, Manifest
from signsight_training.datasets.corpus import Picture
from signsight_training.evaluation.judging import SMALLEST_SCORED
from signsight_training.synthesis import camera
from signsight_training.synthesis.rng import Rng

log = logging.getLogger(__name__)

_MOST_SCENES = 400
_HARDER_COPIES = 7
_FEWEST_SIGNS = 100
_PULL = 3.0
"""Towards the calibration that the model came with, in examples' worth."""


def calibrate(folder: Path, scenes: Sequence[Picture]) -> None:
    """Rewrites the exported model's `model.json`, if the scenes hold enough signs to tell."""
    manifest = Manifest.load(folder)
    if manifest.reader is None:
        return
    scenes = Rng("calibration").sample(scenes, min(_MOST_SCENES, len(scenes)))
    signs = sum(
        sign.label in manifest.labels and sides(as_boxes([sign.box])).min() >= SMALLEST_SCORED
        for scene in scenes
        for sign in scene.signs
    )
    if signs < _FEWEST_SIGNS:
        log.info(
            "%d held-out signs are too few to calibrate on: the scores stay as they are", signs
        )
        return
    rows = np.array(list(judged_readings(folder, manifest, scenes)))
    fitted = fit(rows[:, :-1], rows[:, -1], manifest.reader.calibration)
    log.info("Calibrated on %d readings of held-out scenes", len(rows))
    replace(manifest, reader=replace(manifest.reader, calibration=fitted)).save(folder)


def fit(
    features: NDArray[np.float64], right: NDArray[np.float64], prior: Calibration
) -> Calibration:
    """Logistic regression, by steps that bound the curvature and so never overshoot."""
    start = weights = np.array(prior)
    inverse = np.linalg.inv(features.T @ features / 4 + _PULL * np.eye(len(start)))
    for _ in range(2000):
        scores = 1 / (1 + np.exp(-features @ weights))
        weights = weights + inverse @ (features.T @ (right - scores) - _PULL * (weights - start))
    return Calibration(*weights.round(3).tolist())


def judged_readings(
    folder: Path, manifest: Manifest, scenes: Sequence[Picture]
) -> Iterator[tuple[float, ...]]:
    """Each reading's `evidence`, then 1 if it is right and 0 if it is wrong."""
    plain = manifest.reader and replace(manifest.reader, calibration=Calibration(1, 0, 0))
    backend = load_backend(
        folder, manifest, Engine("cpu", "onnxruntime", "int8"), manifest.long_side
    )
    cascade = Cascade(replace(manifest, reader=plain), backend, manifest.long_side)
    for scene in scenes:
        for pixels, scale in _copies(scene):
            candidates = cascade.find([pixels])[0]
            readings = cascade.read([pixels] * len(candidates), [[each] for each in candidates])
            for candidate, read in zip(candidates, readings, strict=True):
                if read and (verdict := _is_right(read[0], scene, scale)) is not None:
                    yield *evidence(read[0].score, candidate.score), verdict


def _copies(scene: Picture) -> Iterator[tuple[Pixels, float]]:
    """As it is, and through worse cameras: clean scenes alone show too few mistakes."""
    pixels, rng = read_picture(scene.path), Rng(scene.path.name)
    yield pixels, 1
    height, width = pixels.shape[:2]
    for _ in range(_HARDER_COPIES):
        scale = min(1, camera.LARGEST_SIDE / max(height, width)) * rng.uniform(0.6, 1)
        small = resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))
        yield camera.record(camera.expose(small, rng), rng, blur=1.2), scale


def _is_right(reading: Detection, scene: Picture, scale: float) -> bool | None:
    """None where the scene's labels cannot say."""
    box = as_boxes([reading.box])
    if sides(box).min() < SMALLEST_SCORED:
        return None
    overlaps = pairwise_iou(box / scale, as_boxes(sign.box for sign in scene.signs))[0]
    if not (overlaps > 0.1).any():
        return False if reading.label in scene.covers else None
    label = scene.signs[int(overlaps.argmax())].label
    return None if label is None or overlaps.max() < 0.5 else label == reading.label
