"""Scores detections against labelled scenes, by the rules in docs/model-card.md."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signsight_models.detection import Detection
from signsight_models.geometry import as_boxes, pairwise_iou, sides
from signsight_training.datasets.corpus import Sign

SMALLEST_SCORED = 16
FEWEST_BOXES = 5
_MATCH_IOU = 0.5
_LIMIT = "speed_limit_"

SceneResult = tuple[Sequence[Sign], Sequence[Detection]]


@dataclass(frozen=True)
class SignScore:
    boxes: int
    average_precision: float | None
    """At IoU 0.5, over every score. None if the set has no such sign."""
    found: int
    false: int
    """These two count only detections at or above the model's threshold."""


@dataclass(frozen=True)
class Scores:
    scenes: int
    boxes: int
    map50: float | None
    signs_in_map: int
    precision: float | None
    recall: float | None
    wrong_limits: int
    by_sign: dict[str, SignScore]


def score(results: Sequence[SceneResult], labels: Sequence[str], min_score: float) -> Scores:
    by_sign = {label: _score_sign(results, label, min_score) for label in labels}
    counted = [s.average_precision or 0 for s in by_sign.values() if s.boxes >= FEWEST_BOXES]
    boxes = sum(sign.boxes for sign in by_sign.values())
    found = sum(sign.found for sign in by_sign.values())
    reported = found + sum(sign.false for sign in by_sign.values())
    return Scores(
        scenes=len(results),
        boxes=boxes,
        map50=sum(counted) / len(counted) if counted else None,
        signs_in_map=len(counted),
        precision=found / reported if reported else None,
        recall=found / boxes if boxes else None,
        wrong_limits=sum(
            _is_wrong_limit(detection, signs)
            for signs, detections in results
            for detection in detections
            if detection.label in labels and detection.score >= min_score
        ),
        by_sign=by_sign,
    )


def _score_sign(results: Sequence[SceneResult], label: str, min_score: float) -> SignScore:
    verdicts = [verdict for result in results for verdict in _judge(*result, label)]
    verdicts.sort(key=lambda verdict: (-verdict[0], verdict[1]))  # a tie counts against us
    boxes = sum(s.label == label and not _is_small(s) for signs, _ in results for s in signs)
    hits = np.array([is_hit for _, is_hit in verdicts], bool)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    reported = [is_hit for confidence, is_hit in verdicts if confidence >= min_score]
    return SignScore(
        boxes=boxes,
        average_precision=float(envelope[hits].sum() / boxes) if boxes else None,
        found=sum(reported),
        false=len(reported) - sum(reported),
    )


def _judge(
    signs: Sequence[Sign], detections: Sequence[Detection], label: str
) -> list[tuple[float, bool]]:
    """The score of each detection of `label` that counts, and whether it is right."""
    unclaimed = [sign for sign in signs if sign.label == label and not _is_small(sign)]
    excused = [sign for sign in signs if _is_small(sign) or sign.label is None]
    verdicts = []
    for detection in sorted(detections, key=lambda detection: -detection.score):
        if detection.label != label:
            continue
        if match := _best_match(detection, unclaimed):
            unclaimed.remove(match)
            verdicts.append((detection.score, True))
        elif not _is_small(detection) and not _best_match(detection, excused):
            verdicts.append((detection.score, False))
    return verdicts


def _is_wrong_limit(detection: Detection, signs: Sequence[Sign]) -> bool:
    """A limit reported on a labelled sign that is not that limit."""
    sign = _best_match(detection, signs)
    if not detection.label.startswith(_LIMIT) or sign is None or _is_small(sign):
        return False
    return sign.label not in (None, detection.label)


def _best_match(detection: Detection, signs: Sequence[Sign]) -> Sign | None:
    iou = pairwise_iou(as_boxes([detection.box]), as_boxes(sign.box for sign in signs))[0]
    return signs[int(iou.argmax())] if (iou >= _MATCH_IOU).any() else None


def _is_small(boxed: Sign | Detection) -> bool:
    return bool(sides(as_boxes([boxed.box])).min() < SMALLEST_SCORED)
