"""Lets the starting model box the signs that a dataset leaves unlabelled."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from signsight_models.detector import Detector
from signsight_models.geometry import overlap_of_smaller
from signsight_models.selection import ALL_SIGNS
from signsight_training.datasets.corpus import Picture, Sign

log = logging.getLogger(__name__)

_SURE = 0.97


def with_model_labels(scenes: Sequence[Picture], model: Path) -> list[Picture]:
    """Those signs would otherwise be taught as background. The dataset's own boxes always stand."""
    detector = Detector(model, device="cpu", runtime="onnxruntime")
    labelled, added = [], 0
    for scene in scenes:
        found = [
            Sign(detection.box, detection.label)
            for detection in detector.detect(scene.path, min_score=_SURE, signs=ALL_SIGNS)
            if all(overlap_of_smaller(detection.box, sign.box) < 0.3 for sign in scene.signs)
        ]
        added += len(found)
        labelled.append(replace(scene, signs=(*scene.signs, *found)))
    log.info("The starting model labelled %d more signs", added)
    return labelled
