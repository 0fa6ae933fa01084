"""Says of each detection whether it is right, by the rules in docs/evaluation.md."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from signsight_core.detection import Box, Detection
from signsight_core.geometry import as_boxes, pairwise_iou
from signsight_core.labels import limit_on
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import Picture, Sign

SMALLEST_SCORED = 16
_MATCH_IOU = 0.5

Boxed = TypeVar("Boxed", Sign, Detection)


@dataclass(frozen=True)
class Verdict:
    """A detection that counts, or a sign that was not reported."""

    kind: Literal["right", "false", "missed"]
    picture: Picture
    sign: Sign | None
    """For a false detection, the labelled sign that it lies on, if any."""
    detection: Detection | None
    """For a missed sign, the best that the model said of it at any score, if anything."""

    @property
    def box(self) -> Box:
        boxed = self.detection if self.kind == "false" else self.sign
        assert boxed
        return boxed.box

    @property
    def label(self) -> str | None:
        """The label in whose figures it counts."""
        named = self.detection if self.kind == "false" else self.sign
        return named.label if named else None

    @property
    def score(self) -> float:
        return self.detection.score if self.detection else 0

    @property
    def is_misnamed(self) -> bool:
        if self.kind != "false" or not (self.sign and self.detection):
            return False
        return self.sign.label != self.detection.label

    @property
    def is_wrong_limit(self) -> bool:
        if not (self.is_misnamed and self.sign and self.detection):
            return False
        return limit_on(self.detection.label) not in (None, limit_on(self.sign.label or OTHER))


@dataclass(frozen=True)
class Trial:
    """One model on one dataset."""

    pictures: Sequence[Picture]
    labels: Sequence[str]
    min_score: float
    verdicts: list[Verdict]
    are_crops: bool = False

    def at_any_score(self) -> list[tuple[Detection, Verdict]]:
        return [(v.detection, v) for v in self.verdicts if v.detection and v.kind != "missed"]

    def at_threshold(self) -> list[Verdict]:
        return [v for v in self.verdicts if v.kind == "missed" or v.score >= self.min_score]


def judge(
    scene: Picture, detections: Sequence[Detection], labels: Collection[str], min_score: float
) -> Iterator[Verdict]:
    """Matches as COCO does at an IoU of 0.5: the surest detection chooses its sign first."""
    unclaimed = scored_signs(scene, labels)
    unreported = list(unclaimed)
    excusing = [sign for sign in scene.signs if sign.label is None or is_small(sign.box)]
    ranked = sorted(detections, key=lambda detection: -detection.score)
    for detection in (detection for detection in ranked if detection.label in labels):
        box, label = detection.box, detection.label
        if match := _overlapping(box, [sign for sign in unclaimed if sign.label == label]):
            unclaimed.remove(match)
            if detection.score >= min_score:
                unreported.remove(match)
            yield Verdict("right", scene, match, detection)
        elif not is_small(box) and not _overlapping(box, excusing):
            sign = _overlapping(box, scene.signs)
            # Where such signs are not always boxed, only a box can show a detection to be false.
            if sign or label in scene.covers:
                yield Verdict("false", scene, sign, detection)
    for sign in unreported:
        said = next((d for d in ranked if _overlapping(sign.box, [d])), None)
        yield Verdict("missed", scene, sign, said)


def wrong_limits(
    scene: Picture, detections: Sequence[Detection], limits: Collection[str], min_score: float
) -> Iterator[Verdict]:
    """For `limits` that the dataset never labels. A 40 on a labelled 30 is wrong all the same."""
    for verdict in judge(scene, detections, limits, min_score):
        is_named = verdict.sign and verdict.sign.label != OTHER  # "other" may be that very limit
        if verdict.is_wrong_limit and is_named and verdict.score >= min_score:
            yield verdict


def scored_signs(scene: Picture, labels: Collection[str]) -> list[Sign]:
    return [sign for sign in scene.signs if sign.label in labels and not is_small(sign.box)]


def shorter_side(box: Box) -> float:
    # Rounded, since a box of 16 px comes back from YOLO's fractions as 15.9999.
    return round(min(box[2] - box[0], box[3] - box[1]), 2)


def is_small(box: Box) -> bool:
    return shorter_side(box) < SMALLEST_SCORED


def _overlapping(box: Box, others: Sequence[Boxed]) -> Boxed | None:
    iou = pairwise_iou(as_boxes([box]), as_boxes(other.box for other in others))[0]
    return others[int(iou.argmax())] if (iou >= _MATCH_IOU).any() else None
