"""Asks a trained model what a dataset leaves unsaid."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from signsight_core.geometry import overlap_of_smaller
from signsight_core.media.pictures import read_picture
from signsight_core.selection import ALL_SIGNS
from signsight_models.detector import Detector
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import Corpus, Picture, Sign

log = logging.getLogger(__name__)

_SURE = 0.9
_LEAST_SHARE = 0.05


def with_model_labels(corpus: Corpus, model: Path) -> Corpus:
    """Unboxed signs would otherwise be taught as background. The dataset's own boxes stand."""
    detector = _load(model)
    labelled, added = [], 0
    for scene in corpus.scenes:
        found = [
            Sign(detection.box, None if detection.label in corpus.renamed else detection.label)
            for detection in detector.detect(scene.path, min_score=_SURE, signs=ALL_SIGNS)
            if all(overlap_of_smaller(detection.box, sign.box) < 0.3 for sign in scene.signs)
        ]
        added += len(found)
        labelled.append(replace(scene, signs=(*scene.signs, *found)))
    log.info("The starting model labelled %d more signs", added)
    return replace(corpus, scenes=labelled)


def renamed_labels(pictures: Sequence[Picture], model: Path) -> list[str]:
    """The model's labels for signs that the pictures have under names of their own."""
    detector = _load(model)
    known = {None, OTHER, *detector.manifest.labels}
    boxes = Counter(sign.label for picture in pictures for sign in picture.signs)
    readings: Counter[tuple[str, str | None]] = Counter()
    for picture in pictures:
        if own := [sign for sign in picture.signs if sign.label not in known]:
            pixels = read_picture(picture.path)
            for sign in own:
                if (reading := detector.read(pixels, sign.box)) and reading.score >= _SURE:
                    readings[reading.label, sign.label] += 1
    same = [pair for pair, count in readings.items() if count >= _LEAST_SHARE * boxes[pair[1]]]
    for ours, hers in same:
        log.info("%s looks like %s. If it is, map it with --names, to learn from more", hers, ours)
    return sorted({ours for ours, _ in same if ours not in boxes})


def _load(model: Path) -> Detector:
    return Detector(model, device="cpu", runtime="onnxruntime")
