"""Whether two ways of running a model report the same signs."""

from collections.abc import Sequence
from dataclasses import dataclass

from signsight_core.detection import Detection
from signsight_core.geometry import as_boxes, pairwise_iou, sides

_Frames = Sequence[Sequence[Detection]]
_SAME_BOX_IOU = 0.5
_SMALLEST_PROMISED = 16


@dataclass(frozen=True)
class Agreement:
    confident: int
    matched: int

    @property
    def share(self) -> float:
        return self.matched / self.confident if self.confident else 0


def compare(first: _Frames, second: _Frames, min_score: float) -> Agreement:
    """A box that either side is confident of must be reported by the other, with its label.

    Confident is half way from the model's threshold to 1, and of a size that is promised.
    Rounding may fairly tip a box that sits on the threshold, or on the smallest size reported.
    """
    confident_score = (1 + min_score) / 2
    verdicts = [
        _is_among(detection, [other for other in theirs if other.score >= min_score])
        for one, two in ((first, second), (second, first))
        for ours, theirs in zip(one, two, strict=True)
        for detection in ours
        if detection.score >= confident_score
        and sides(as_boxes([detection.box])).max() >= _SMALLEST_PROMISED
    ]
    return Agreement(len(verdicts), sum(verdicts))


def _is_among(detection: Detection, others: Sequence[Detection]) -> bool:
    same_label = as_boxes(other.box for other in others if other.label == detection.label)
    return bool((pairwise_iou(as_boxes([detection.box]), same_label) >= _SAME_BOX_IOU).any())
