"""Find, then read. This logic is the same on every device and never looks inside a frame."""

import math
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from signsight_core.detection import Box, Detection, Visibility
from signsight_core.geometry import overlap_of_smaller, widen
from signsight_core.labels import limit_on, zone_limit_on
from signsight_models.backend import Backend
from signsight_models.canvas import place
from signsight_models.grouping import places_by
from signsight_models.manifest import Manifest
from signsight_models.visibility import as_visibility

Frame = TypeVar("Frame")
Array = TypeVar("Array", bound=Any)

LOWEST_SCORE = 0.005
_SAME_SIGN_OVERLAP = 0.7
_LARGEST_PART = 0.6


class Candidate(NamedTuple):
    box: Box
    score: float
    class_index: int
    reading: tuple[int, float] | None = None
    """The reader's best label and its probability, where the backend has read it already."""


class Candidates(list[Candidate]):
    """One frame's."""

    truncated = False
    """The finder had no room for more, and even its last box is a likely sign."""
    visibility: Visibility | None = None


class Cascade(Generic[Frame]):
    def __init__(self, manifest: Manifest, backend: Backend[Frame], long_side: int) -> None:
        self._manifest, self._backend, self._long_side = manifest, backend, long_side
        self._floor = manifest.reader.candidate_score if manifest.reader else LOWEST_SCORE
        self._likely = self._floor if manifest.reader else manifest.min_score

    def detect(self, frames: Sequence[Frame]) -> list[list[Detection]]:
        return self.read(frames, self.find(frames))

    def find(self, frames: Sequence[Frame], *, visibility: bool = False) -> list[Candidates]:
        """Each frame's sign-like boxes, in its own pixels."""
        sizes = [self._backend.size(frame) for frame in frames]
        placements = [place(size, self._long_side) for size in sizes]
        found = [Candidates() for _ in frames]
        for indices in places_by(placement.canvas for placement in placements):
            slots, measures = self._backend.find(
                [frames[i] for i in indices],
                [placements[i] for i in indices],
                visibility=visibility,
            )
            owners, ranks = np.nonzero(slots[..., 4] >= self._floor)
            rows = slots[owners, ranks]
            extents = np.array([(placements[i].scaled * 2, sizes[i] * 2) for i in indices])[owners]
            boxes = in_source(rows[:, :4], extents[:, 0], extents[:, 1])
            for owner, (x1, y1, x2, y2), (score, class_index, *read) in zip(
                owners.tolist(), boxes.tolist(), rows[:, 4:].tolist(), strict=True
            ):
                shorter, longer = sorted((x2 - x1, y2 - y1))
                if shorter >= 2 and longer >= self._manifest.smallest_box:
                    reading = (int(read[0]), read[1]) if read and read[0] >= 0 else None
                    candidate = Candidate((x1, y1, x2, y2), score, int(class_index), reading)
                    found[indices[owner]].append(candidate)
            for index, weakest in zip(indices, slots[:, -1, 4].tolist(), strict=True):
                found[index].truncated = weakest >= self._likely
            if measures is not None:
                for index, row in zip(indices, measures, strict=True):
                    found[index].visibility = as_visibility(row, placements[index].scaled.width)
        return found

    def read(
        self, frames: Sequence[Frame], found: Sequence[Sequence[Candidate]]
    ) -> list[list[Detection]]:
        """Name the candidates. Returns every known sign at any score, best first."""
        labels, spec = self._manifest.labels, self._manifest.reader
        if spec is None:
            return [
                [
                    Detection(labels[c.class_index], c.score, c.box, class_id=c.class_index)
                    for c in row
                ]
                for row in found
            ]
        owned = [(index, candidate) for index, row in enumerate(found) for candidate in row]
        named: list[list[Detection]] = [[] for _ in frames]
        unread = [(frames[i], widen(c.box, spec.margin)) for i, c in owned if c.reading is None]
        readings = iter(self._read(unread, spec.side))
        for_read, for_seen, offset = spec.calibration
        for index, candidate in owned:
            best, probability = candidate.reading or next(readings)
            read, seen, _ = evidence(probability, candidate.score)
            score = 1 / (1 + math.exp(-(for_read * read + for_seen * seen + offset)))
            if score >= LOWEST_SCORE and self._is_legible(labels[best], candidate.box):
                named[index].append(Detection(labels[best], score, candidate.box, class_id=best))
        return [_one_for_each_sign(detections, self._manifest.min_score) for detections in named]

    def _is_legible(self, label: str, box: Box) -> bool:
        """A zone's ring is little over half as wide as its plate, and must be large enough too."""
        shorter = min(box[2] - box[0], box[3] - box[1])
        return shorter >= 2 * self._manifest.smallest_box or not zone_limit_on(label)

    def _read(self, crops: Sequence[tuple[Frame, Box]], side: int) -> list[tuple[int, float]]:
        if not crops:
            return []
        odds = self._backend.read(crops, side)[:, :-1]
        return list(zip(odds.argmax(axis=1).tolist(), odds.max(axis=1).tolist(), strict=True))


def in_source(boxes: Array, scaled: Array, size: Array) -> Array:
    """Boxes on the canvas to boxes inside the frame, in NumPy or PyTorch.

    Each argument is shaped (n, 4). The last two are a width and a height, twice over.
    """
    in_frame: Array = (boxes * size / scaled).clip(size * 0, size)
    return in_frame


def evidence(probability: float, finder_score: float) -> tuple[float, float, float]:
    """What a score is made from: the reader's log-odds, the log of the finder's score, and 1."""
    return math.log((probability + 1e-6) / (1.000001 - probability)), math.log(finder_score), 1


def _one_for_each_sign(detections: list[Detection], min_score: float) -> list[Detection]:
    """NMS lets a small box survive inside a large one. Only the reader can say which is right."""
    sure = [detection for detection in detections if detection.score >= min_score]
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -detection.score):
        # The limit drawn on a "limit ahead" sign is no limit, however well it is read.
        is_part = any(_is_drawn_on(detection, whole) for whole in sure)
        if not is_part and not any(_are_rivals(detection, other) for other in kept):
            kept.append(detection)
    return kept


def _is_drawn_on(part: Detection, whole: Detection) -> bool:
    return _area(part.box) < _LARGEST_PART * _area(whole.box) and _are_rivals(part, whole)


def _are_rivals(first: Detection, second: Detection) -> bool:
    if overlap_of_smaller(first.box, second.box) < _SAME_SIGN_OVERLAP:
        return False
    # A zone's plate and its ring are both reported: datasets box the ring, as a limit.
    ring, plate = sorted((first, second), key=lambda detection: _area(detection.box))
    zone = zone_limit_on(plate.label)
    return not zone or ring.label == plate.label or limit_on(ring.label) != zone


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
