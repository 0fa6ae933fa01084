"""What a sign says, decided from all its reads."""

import math
from dataclasses import dataclass

from signsight_core.detection import Detection
from signsight_drives.tracking.motion import Sighting

# Evidence is counted in seconds of sure reads, so that it means the same at every frame rate. It
# fades, so that a lamp that is misread now and then never adds up to a sign.
_ENOUGH_SECONDS = 0.22
_FADING_SECONDS = 1.0
_GLIMPSE_SECONDS = 0.1
_MAJORITY = 2 / 3
_POOR_READ = 0.1  # the weight of one that is weak or cut off


@dataclass(slots=True)
class Tally:
    """One label's reads."""

    best: Detection
    best_weight: float = 0
    reads: int = 0
    weight: float = 0
    score: float = 0
    evidence: float = 0
    evidence_time: float = -math.inf
    is_proven: bool = False


class Reading:
    def __init__(self, min_score: float, *, backwards: bool) -> None:
        self._min_score, self._backwards = min_score, backwards
        self._seconds, self._sure_time = 0.0, -math.inf
        self.tallies: dict[str, Tally] = {}
        self.likeliest = ""
        self.label: str | None = None
        """The likeliest label, while enough reads agree on it."""

    def add(self, read: Detection, seen: Sighting, seconds: float, *, is_repeat: bool) -> None:
        """`seconds` is how long the frame stands for. A repeat is the same view once more."""
        tally = self.tallies.get(read.label) or self.tallies.setdefault(read.label, Tally(read))
        is_sure = read.score >= self._min_score
        weight = max(read.score, 1e-3) * seen.size**2
        if seen.is_cut or not is_sure:
            weight *= _POOR_READ
        if weight > tally.best_weight:
            tally.best, tally.best_weight = read, weight
        if is_repeat:  # a long wait must not outvote the near reads that follow it
            weight *= 1e-3
        elif is_sure and not (self._backwards or seen.is_cut):
            self._favour_later_reads(seen.time)
        tally.reads += 1
        tally.weight += weight
        tally.score += (read.score - tally.score) * weight / tally.weight
        if is_sure:
            kept = math.exp((tally.evidence_time - seen.time) / _FADING_SECONDS)
            tally.evidence, tally.evidence_time = tally.evidence * kept + seconds, seen.time
        tally.is_proven |= tally.reads >= 2 and tally.evidence >= _ENOUGH_SECONDS
        if not seen.is_cut:
            self._seconds += seconds if is_sure else seconds / 4
        leader = max(self.tallies.values(), key=lambda tally: tally.weight)
        total = sum(tally.weight for tally in self.tallies.values())
        self.likeliest = leader.best.label
        holds = leader.is_proven and leader.weight >= _MAJORITY * total
        self.label = self.likeliest if holds else None

    def _favour_later_reads(self, time: float) -> None:
        """They are nearer, even while the sign is too far off to have grown much."""
        kept = math.exp(-min(1, (time - self._sure_time) / _FADING_SECONDS))
        self._sure_time = time
        for tally in self.tallies.values():
            tally.weight *= kept

    @property
    def is_something(self) -> bool:
        """More than a flicker, though perhaps too little to say what."""
        return self.label is not None or self._seconds >= _GLIMPSE_SECONDS
