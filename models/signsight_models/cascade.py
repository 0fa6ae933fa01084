"""Find, then read. This logic is the same on every device and never looks inside a frame."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from signsight_core.detection import Box, Detection, Size
from signsight_core.geometry import overlap_of_smaller, widen
from signsight_models.backend import Backend
from signsight_models.canvas import Placement, place
from signsight_models.grouping import places_by
from signsight_models.manifest import Manifest

Frame = TypeVar("Frame")

LOWEST_SCORE = 0.005
_SAME_SIGN_OVERLAP = 0.7


class Candidate(NamedTuple):
    box: Box
    score: float
    class_index: int


class Cascade(Generic[Frame]):
    def __init__(self, manifest: Manifest, backend: Backend[Frame], long_side: int) -> None:
        self._manifest, self._backend, self._long_side = manifest, backend, long_side
        self._floor = manifest.reader.candidate_score if manifest.reader else LOWEST_SCORE

    def detect(self, frames: Sequence[Frame]) -> list[list[Detection]]:
        return self.read(frames, self.find(frames))

    def find(self, frames: Sequence[Frame]) -> list[list[Candidate]]:
        """Each frame's sign-like boxes, in its own pixels."""
        sizes = [self._backend.size(frame) for frame in frames]
        placements = [place(size, self._long_side) for size in sizes]
        found: list[list[Candidate]] = [[] for _ in frames]
        for indices in places_by(placement.canvas for placement in placements):
            slots = self._backend.find(
                [frames[i] for i in indices], [placements[i] for i in indices]
            )
            for index, rows in zip(indices, slots, strict=True):
                likely = rows[rows[:, 4] >= self._floor].tolist()
                found[index] = self._in_source(likely, placements[index], sizes[index])
        return found

    def read(
        self, frames: Sequence[Frame], found: Sequence[Sequence[Candidate]]
    ) -> list[list[Detection]]:
        """Name the candidates. Returns every known sign at any score, best first."""
        labels, spec = self._manifest.labels, self._manifest.reader
        if spec is None:
            return [
                [Detection(labels[c.class_index], c.score, c.box) for c in row] for row in found
            ]
        owned = [(index, candidate) for index, row in enumerate(found) for candidate in row]
        named: list[list[Detection]] = [[] for _ in frames]
        if not owned:
            return named
        crops = [(frames[index], widen(candidate.box, spec.margin)) for index, candidate in owned]
        odds = self._backend.read(crops, spec.side)[:, : len(labels)]
        readings = zip(odds.argmax(axis=1).tolist(), odds.max(axis=1).tolist(), strict=True)
        for_read, for_seen, offset = spec.calibration
        for (index, candidate), (best, probability) in zip(owned, readings, strict=True):
            read, seen, _ = evidence(probability, candidate.score)
            score = 1 / (1 + math.exp(-(for_read * read + for_seen * seen + offset)))
            if score >= LOWEST_SCORE:
                named[index].append(Detection(labels[best], score, candidate.box))
        return [_one_for_each_sign(detections) for detections in named]

    def _in_source(
        self, rows: list[list[float]], placement: Placement, size: Size
    ) -> list[Candidate]:
        # Plain floats: a frame has two or three boxes, too few to repay NumPy's overhead.
        across, down = size.width / placement.scaled.width, size.height / placement.scaled.height
        candidates = []
        for x1, y1, x2, y2, score, class_index in rows:
            x1, x2 = max(0.0, x1 * across), min(float(size.width), x2 * across)
            y1, y2 = max(0.0, y1 * down), min(float(size.height), y2 * down)
            if min(x2 - x1, y2 - y1) >= 2 and max(x2 - x1, y2 - y1) >= self._manifest.smallest_box:
                candidates.append(Candidate((x1, y1, x2, y2), score, int(class_index)))
        return candidates


def evidence(probability: float, finder_score: float) -> tuple[float, float, float]:
    """What a score is made from: the reader's log-odds, the log of the finder's score, and 1."""
    return math.log((probability + 1e-6) / (1.000001 - probability)), math.log(finder_score), 1


def _one_for_each_sign(detections: list[Detection]) -> list[Detection]:
    """NMS lets a small box survive inside a large one. Only the reader can say which is right."""
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -detection.score):
        if all(overlap_of_smaller(detection.box, other.box) < _SAME_SIGN_OVERLAP for other in kept):
            kept.append(detection)
    return kept
