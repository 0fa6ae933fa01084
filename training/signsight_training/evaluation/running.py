"""Runs a served model over labelled data."""

from collections.abc import Iterable, Sequence

from signsight_core.labels import limit_on
from signsight_core.media.pictures import read_picture
from signsight_core.selection import ALL_SIGNS, Selection, sign_names
from signsight_models.detector import Detector
from signsight_training.datasets.corpus import Corpus, DatasetError, Picture
from signsight_training.evaluation.judging import Trial, Verdict, judge, wrong_limits

_NO_SHARED_LABEL = (
    "the data labels none of the signs to be scored: "
    "map its names to the model's labels with --names, or choose others with --signs"
)


def run_trial(
    detector: Detector,
    corpus: Corpus,
    signs: str | Iterable[str] = (),
    min_score: float | None = None,
) -> Trial:
    """Scenes measure the whole detector, and crops the reader alone."""
    manifest, signs = detector.manifest, sign_names(signs)
    if corpus.scenes or any(scene.signs for scene in corpus.unfinished):
        selection = Selection.of(manifest, min_score, signs)
        return _on_scenes(detector, corpus.scenes + corpus.unfinished, selection)
    if corpus.crops and manifest.reader:
        selection = Selection.of(manifest, min_score or 0, signs or ALL_SIGNS)
        return _on_crops(detector, corpus.crops, selection)
    raise DatasetError("there is nothing to score: give labelled scenes, or crops for a reader")


def _on_scenes(detector: Detector, scenes: Sequence[Picture], selection: Selection) -> Trial:
    # A dataset that never labels stop signs cannot tell a true one from a false one.
    covered = {label for scene in scenes for label in scene.covers}
    labels = _labels(detector, selection, covered | {s.label for p in scenes for s in p.signs})
    verdicts: list[Verdict] = []
    unused_limits = {label for label in selection.signs.difference(labels) if limit_on(label)}
    for scene in scenes:
        detections = detector.detect(scene.path, min_score=0, signs=ALL_SIGNS)
        verdicts += judge(scene, detections, labels, selection.min_score)
        verdicts += wrong_limits(scene, detections, unused_limits, selection.min_score)
    labels += sorted(label for label in unused_limits if any(v.label == label for v in verdicts))
    return Trial(scenes, labels, selection.min_score, verdicts)


def _on_crops(detector: Detector, crops: Sequence[Picture], selection: Selection) -> Trial:
    labels = _labels(detector, selection, {crop.signs[0].label for crop in crops})
    verdicts = []
    for crop in crops:
        (sign,) = crop.signs
        if sign.label not in labels:
            continue
        reading = detector.read(read_picture(crop.path), sign.box)
        if reading:
            is_right = reading.label == sign.label
            verdicts.append(Verdict("right" if is_right else "false", crop, sign, reading))
        if not (reading and is_right and reading.score >= selection.min_score):
            verdicts.append(Verdict("missed", crop, sign, reading))
    return Trial(crops, labels, selection.min_score, verdicts, are_crops=True)


def _labels(detector: Detector, selection: Selection, labelled: set[str | None]) -> list[str]:
    manifest = detector.manifest
    in_order = dict.fromkeys([*manifest.default_signs, *manifest.labels])
    labels = [label for label in in_order if label in selection.signs and label in labelled]
    if not labels:
        raise DatasetError(_NO_SHARED_LABEL)
    return labels
