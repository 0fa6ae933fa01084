"""What a sign says, decided from all its reads."""

import math
from dataclasses import dataclass, field

from signsight_core.detection import Detection
from signsight_drives.tracking.motion import Sighting

# Evidence is counted in seconds of sure reads, so that it means the same at every frame rate. It
# fades, so that a lamp that is misread now and then never adds up to a sign.
_ENOUGH_SECONDS = 0.22
_FADING_SECONDS = 1.0
_GLIMPSE_SECONDS = 0.1
_MAJORITY = 2 / 3
_CANDIDATE_SHARE = 0.1  # of the likeliest label's weight
_DISPUTE_SECONDS = 0.35  # a label that was still being read this late may be the right one
_LASTING_RUNS = 2.5  # times as long as the other label's reads used to last
_RIVAL_SHARE = 0.2  # of the likeliest label's sure reads
_MOST_STRAYS = 8  # labels that were read too seldom to be proven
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
    runs: int = 0
    """Of sure reads, with no other label's between them."""
    sure_seconds: float = 0
    outread_seconds: float = 0
    """Of other labels' sure reads, since its own last one."""


@dataclass(slots=True)
class Reading:
    tallies: dict[str, Tally] = field(default_factory=dict)
    likeliest: str = ""
    label: str | None = None
    """The likeliest label, while enough reads agree on it."""
    seconds: float = 0
    last_sure_time: float = -math.inf

    def add(
        self,
        read: Detection,
        seen: Sighting,
        seconds: float,
        *,
        is_sure: bool,
        is_repeat: bool,
        backwards: bool,
    ) -> None:
        """`seconds` is how long the frame stands for. A repeat is the same view once more."""
        tally = self.tallies.get(read.label) or self._open_tally(read)
        weight = max(read.score, 1e-3) * seen.size**2
        if seen.is_cut or not is_sure:
            weight *= _POOR_READ
        if weight > tally.best_weight:
            tally.best, tally.best_weight = read, weight
        if is_repeat:  # a long wait must not outvote the near reads that follow it
            weight *= 1e-3
        elif is_sure and not (backwards or seen.is_cut):
            self._favour_later_reads(seen.time)
        tally.reads += 1
        tally.weight += weight
        tally.score += (read.score - tally.score) * weight / tally.weight
        if is_sure:
            kept = math.exp((tally.evidence_time - seen.time) / _FADING_SECONDS)
            tally.evidence, tally.evidence_time = tally.evidence * kept + seconds, seen.time
            self._count_run(tally, seconds)
        tally.is_proven |= tally.reads >= 2 and tally.evidence >= _ENOUGH_SECONDS
        if not seen.is_cut:
            self.seconds += seconds if is_sure else seconds / 4
        leader = max(self.tallies.values(), key=lambda tally: tally.weight)
        total = sum(tally.weight for tally in self.tallies.values())
        self.likeliest = leader.best.label
        holds = leader.is_proven and leader.weight >= _MAJORITY * total
        self.label = self.likeliest if holds else None

    def _open_tally(self, read: Detection) -> Tally:
        strays = [label for label, tally in self.tallies.items() if not tally.is_proven]
        if len(strays) >= _MOST_STRAYS:
            del self.tallies[min(strays, key=lambda label: self.tallies[label].weight)]
        return self.tallies.setdefault(read.label, Tally(read))

    def _count_run(self, read: Tally, seconds: float) -> None:
        if read.outread_seconds or not read.runs:
            read.runs += 1
        for tally in self.tallies.values():
            tally.outread_seconds += seconds
        read.sure_seconds, read.outread_seconds = read.sure_seconds + seconds, 0

    def _favour_later_reads(self, time: float) -> None:
        """They are nearer, even while the sign is too far off to have grown much."""
        kept = math.exp(-min(1, (time - self.last_sure_time) / _FADING_SECONDS))
        self.last_sure_time = time
        for tally in self.tallies.values():
            tally.weight *= kept

    @property
    def candidates(self) -> list[str]:
        """The labels that it may have: just one, if its reads agreed to the last."""
        leader = self.tallies[self.likeliest]
        if self.label is not None:
            return [label for label, tally in self.tallies.items() if _disputes(tally, leader)]
        least = _CANDIDATE_SHARE * leader.weight
        return [label for label, tally in self.tallies.items() if tally.weight >= least]

    @property
    def is_something(self) -> bool:
        """More than a flicker, though perhaps too little to say what."""
        return self.label is not None or self.seconds >= _GLIMPSE_SECONDS


def _disputes(rival: Tally, leader: Tally) -> bool:
    if not rival.is_proven and rival.sure_seconds <= _RIVAL_SHARE * leader.sure_seconds:
        return False
    if leader.evidence_time - rival.evidence_time <= _DISPUTE_SECONDS:
        return True
    # Where reads have gone back and forth, the last turn is no proof until it has lasted.
    has_alternated = rival.runs > 1 or leader.runs > 1
    has_lasted = rival.outread_seconds * rival.runs > _LASTING_RUNS * rival.sure_seconds
    return has_alternated and not has_lasted
