"""What has changed between two runs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from signsight_bench.report import Case, Report

_FEWEST_FOR_P99 = 300  # frames; with fewer, it is one frame's luck
_HIGHER_IS_BETTER = {"frames/s", "cameras"}


@dataclass(frozen=True)
class Change:
    case: Case
    measure: str
    old: float
    new: float
    is_worse: bool


@dataclass(frozen=True)
class Comparison:
    old_time: str
    tolerance: float
    changes: list[Change]
    """Those past the tolerance, the worse ones first."""
    compared: int
    missing: int
    """Figures of the old run that the new one lacks."""
    differences: list[str]
    """What, besides the figures, is not the same in the two runs."""

    @property
    def regressions(self) -> int:
        return sum(change.is_worse for change in self.changes)


def compare(old: Report, new: Report, tolerance: float) -> Comparison:
    """`tolerance` is a share of the old figure."""
    before, after = dict(_figures(old)), dict(_figures(new))
    shared = [key for key in after if key in before]
    changes = [
        Change(case, measure, was, now, (now < was) == (measure in _HIGHER_IS_BETTER))
        for case, measure in shared
        for was, now in [(before[case, measure], after[case, measure])]
        if abs(now - was) > _allowance(measure, was, tolerance)
    ]
    then, now = (asdict(run.machine) | asdict(run.setup) | run.versions for run in (old, new))
    return Comparison(
        old.time,
        tolerance,
        sorted(changes, key=lambda change: not change.is_worse),
        len(shared),
        len(before) - len(shared),
        [
            f"{name} ({then[name]}, now {now[name]})"
            for name in then
            if now.get(name, then[name]) != then[name]
        ],
    )


def _allowance(measure: str, old: float, tolerance: float) -> float:
    """Skipping begins from nothing, of which no share is enough: it may move by one point."""
    return max(old * tolerance, 1 if measure == "% skipped" else 0)


def _figures(report: Report) -> Iterator[tuple[tuple[Case, str], float]]:
    """Not the peers', which are no part of SignSight, nor waits in a queue that is kept full."""
    for capacity in report.capacities:
        yield (capacity.case, "cameras"), capacity.cameras
    for row in report.of("model", "detector", "served", "wire", "cameras"):
        figures = row.figures
        measures = {"peak MB": figures.peak_memory_mb}
        if row.case.cameras:
            measures["p50 ms"] = figures.p50_ms
            measures["p99 ms"] = figures.p99_ms if figures.examined >= _FEWEST_FOR_P99 else None
            measures["% skipped"] = 100 * figures.skipped_share
        else:
            measures["frames/s"] = figures.frames_per_second
        for measure, value in measures.items():
            if value is not None:
                yield (row.case, measure), value
