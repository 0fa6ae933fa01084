"""Runs a served model over labelled data."""

from collections.abc import Sequence
from dataclasses import dataclass

from signsight_models.decoding import read_picture
from signsight_models.detector import Detector
from signsight_models.selection import ALL_SIGNS
from signsight_training.datasets.corpus import Corpus, DatasetError, Picture
from signsight_training.scoring import Scores, score


@dataclass(frozen=True)
class CropScores:
    crops: int
    right: int


def evaluate(detector: Detector, corpus: Corpus) -> Scores | CropScores:
    """Scenes measure the whole detector, and crops the reader alone."""
    if corpus.scenes:
        return _score_scenes(detector, corpus.scenes)
    if corpus.crops and detector.manifest.reader:
        return _score_crops(detector, corpus.crops)
    raise DatasetError("there is nothing to score: give labelled scenes, or crops for a reader")


def _score_scenes(detector: Detector, scenes: Sequence[Picture]) -> Scores:
    manifest = detector.manifest
    results = [
        (scene.signs, detector.detect(scene.path, min_score=0, signs=ALL_SIGNS)) for scene in scenes
    ]
    # A dataset that never labels stop signs cannot tell a true one from a false one.
    covered = frozenset().union(*(scene.covers for scene in scenes))
    return score(results, [s for s in manifest.default_signs if s in covered], manifest.min_score)


def _score_crops(detector: Detector, crops: Sequence[Picture]) -> CropScores:
    known = [crop for crop in crops if crop.signs[0].label in detector.manifest.labels]
    right = 0
    for crop in known:
        (sign,) = crop.signs
        reading = detector.read(read_picture(crop.path), sign.box)
        right += reading is not None and reading.label == sign.label
    return CropScores(len(known), right)
