"""What has changed between two runs."""

from collections.abc import Iterator
from dataclasses import asdict

from signsight_bench.present.tables import Row, Table
from signsight_bench.report import Case, Report

_FEWEST_FOR_P99 = 300  # frames; with fewer, it is one frame's luck
_HIGHER_IS_BETTER = {"frames/s", "cameras"}


def compare(old: Report, new: Report, tolerance: float) -> Table:
    """The figures that moved by more than `tolerance`, a share of the old one; the worse first."""
    before, after = dict(_figures(old)), dict(_figures(new))
    shared, rows = [key for key in after if key in before], []
    for case, measure in shared:
        was, now = before[case, measure], after[case, measure]
        # Skipping begins from nothing, of which no share is enough: it may move by one point.
        if abs(now - was) > max(was * tolerance, 1 if measure == "% skipped" else 0):
            is_worse = (now < was) == (measure in _HIGHER_IS_BETTER)
            names = {"Verdict": "worse" if is_worse else "better", "Case": str(case)}
            change = f"{now / was - 1:+.0%}" if was else None
            numbers = {"Old": was, "New": now, "Change": change}
            rows.append(Row(names | {"Measure": measure}, numbers, is_worse))
    worse = sum(row.is_bad for row in rows)
    note = f"Of {len(shared)} figures in both runs, {worse} got worse by over {tolerance:.0%}."
    if missing := len(before) - len(shared):
        note += f" The old run has {missing} more, which this one did not measure."
    then, later = (asdict(run.machine) | asdict(run.setup) | run.versions for run in (old, new))
    if differing := [name for name in then if later.get(name, then[name]) != then[name]]:
        listed = "; ".join(f"{name} ({then[name]}, now {later[name]})" for name in differing)
        note += f" The runs also differ in {listed}."
    rows.sort(key=lambda row: not row.is_bad)
    return Table("changes", f"Against the run of {old.time}", note, rows)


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
