"""A report's figures as text in tables, for the terminal and the page alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from signsight_bench.comparison import Comparison
from signsight_bench.figures import Figures
from signsight_bench.report import MOST_SKIPPED, Capacity, Measurement, Report
from signsight_bench.standings import best_of_each_peer, leads

_LATENCIES = ("p50", "p95", "p99")
_STAGES = ("Decode", "Find", "Read")


@dataclass(frozen=True)
class Row:
    names: Sequence[str]
    numbers: Sequence[str]
    is_bad: bool = False


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    note: str
    names: Sequence[str]
    numbers: Sequence[str]
    """These two are the headings."""
    rows: Sequence[Row]


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 99.95 or isinstance(value, int) else f"{value:.1f}"


def facts(report: Report) -> dict[str, str]:
    machine, setup = report.machine, report.setup
    memory = f", {machine.memory_mb / 1e3:.0f} GB" if machine.memory_mb else ""
    ready = (f"{engine} in {seconds:.1f} s" for engine, seconds in report.seconds_to_ready.items())
    told = {
        "Time": f"{report.time}, {setup.seconds:g} s a measurement",
        "Client" if setup.server else "Machine": f"{machine.processor}, {machine.cores} cores"
        f"{memory}, {machine.system}",
        "GPUs": "; ".join(machine.gpus),
        "Server": setup.server or "its own, sharing the cores with the client",
        "Model": setup.model + (", high detail" if setup.detail == "high" else ""),
        "Frames": setup.frames,
        "Ready": "; ".join(ready),
    }
    return {name: text for name, text in told.items() if text}


def headlines(report: Report) -> list[tuple[str, str]]:
    """Figures, and what each is."""
    budget = report.setup.budget_ms
    held = [
        (_count(most), f"cameras within {budget:g} ms: {most.case.frames}, {most.case.engine}")
        for most in report.capacities
    ]
    return held + [(f"{lead.ratio:.1f}x", f"the speed of {lead.rival}") for lead in leads(report)]


def tables(report: Report, comparison: Comparison | None = None) -> list[Table]:
    every = [
        _in_process(report, "model", "The model alone", "From decoded pixels to signs"),
        _in_process(report, "detector", "The Detector API", "From JPEG bytes to signs"),
        _served(report),
        _wire(report),
        _cameras(report),
        _peers(report),
    ]
    return [table for table in every if table.rows] + ([_changes(comparison)] if comparison else [])


def _in_process(report: Report, kind: str, title: str, path: str) -> Table:
    rows = [
        Row(
            (row.case.engine, row.case.size),
            (
                number(row.case.batch),
                *_speeds(row.figures),
                *_stages(row.figures)[1:],
                _memory(row.figures),
            ),
        )
        for row in report.of(kind)
    ]
    numbers = ("Batch", "Frames/s", *_LATENCIES, *_STAGES, "MB")
    note = f"{path}, from one calling thread. Times are milliseconds for a batch."
    return Table(kind, title, note, ("Engine", "Size"), numbers, rows)


def _served(report: Report) -> Table:
    rows = [
        Row(
            (row.case.engine, row.case.size),
            (
                number(row.figures.stages.batch_size if row.figures.stages else None)
                + (f"/{row.case.batch}" if row.case.batch else ""),
                *_speeds(row.figures),
                *_stages(row.figures),
                _memory(row.figures),
            ),
        )
        for row in report.of("served")
    ]
    numbers = ("Batch", "Frames/s", *_LATENCIES, "Queue", *_STAGES, "MB")
    note = (
        "JPEG frames as fast as they are taken, so the queue is always full. Batch is the mean, "
        "over any limit that was set, and a stage's milliseconds are a batch's."
    )
    return Table("served", "Served through gRPC", note, ("Engine", "Size"), numbers, rows)


def _wire(report: Report) -> Table:
    setup = report.setup
    rows = [
        Row(
            (row.case.engine, row.case.frames),
            (
                number(row.figures.frames_per_second),
                number(row.frame_kilobytes),
                f"{megabits(row, setup.camera_fps):.2f}",
                _memory(row.figures),
            ),
        )
        for row in report.of("wire")
    ]
    note = (
        f"The same consecutive frames of {setup.footage}, as pictures and as video packets. "
        f"Mbit/s is one camera's, at {setup.camera_fps:g} frames/s."
    )
    numbers = ("Frames/s", "kB a frame", "Mbit/s", "MB")
    return Table("wire", "On the wire", note, ("Engine", "Frames"), numbers, rows)


def megabits(row: Measurement, rate: float) -> float:
    return (row.frame_kilobytes or 0) * 8e-3 * rate


def camera_series(report: Report) -> dict[tuple[str, str], list[Measurement]]:
    """By engine and frames, with the fewest cameras first."""
    series: dict[tuple[str, str], list[Measurement]] = {}
    for row in report.of("cameras"):
        series.setdefault((row.case.engine, row.case.frames), []).append(row)
    return {
        key: sorted(rows, key=lambda row: row.case.cameras or 0) for key, rows in series.items()
    }


def _cameras(report: Report) -> Table:
    setup = report.setup
    rows = [
        Row(
            (*names, "yes" if setup.is_held(row.figures) else "no"),
            (
                number(row.case.cameras),
                *_speeds(row.figures),
                f"{row.figures.skipped} of {row.figures.skipped + row.figures.examined}",
                _memory(row.figures),
            ),
            is_bad=not setup.is_held(row.figures),
        )
        for names, series in camera_series(report).items()
        for row in series
    ]
    note = (
        f"Each sends {setup.camera_fps:g} frames/s, and milliseconds count from when a frame was "
        f"due. Held means p99 within {setup.budget_ms:g} ms and under {MOST_SKIPPED:.0%} skipped."
    )
    numbers = ("Cameras", "Frames/s", *_LATENCIES, "Skipped", "MB")
    return Table("cameras", "Cameras", note, ("Engine", "Frames", "Held"), numbers, rows)


def _peers(report: Report) -> Table:
    rows = [
        Row(
            (
                f"{best.case.peer} {best.case.peer_side} px",
                best.case.engine + (", mosec" if best.case.kind == "peer_served" else ""),
            ),
            (
                *_speeds(best.figures),
                number(max((row.figures.frames_per_second for row in slower), default=None)),
            ),
        )
        for best, slower in best_of_each_peer(report)
    ]
    note = (
        "Untrained weights, and the same frames. On the CPU each has a process for every core, "
        "its fastest engine, and no server unless mosec is named. On a GPU they are not tuned."
    )
    numbers = ("Frames/s", *_LATENCIES, "Next engine's frames/s")
    return Table("peers", "Peers", note, ("Peer", "Engine"), numbers, rows)


def _changes(comparison: Comparison) -> Table:
    rows = [
        Row(
            ("worse" if change.is_worse else "better", str(change.case), change.measure),
            (
                number(change.old),
                number(change.new),
                f"{change.new / change.old - 1:+.0%}" if change.old else "-",
            ),
            is_bad=change.is_worse,
        )
        for change in comparison.changes
    ]
    note = (
        f"Of {comparison.compared} figures in both runs, {comparison.regressions} got worse by "
        f"over {comparison.tolerance:.0%}."
    )
    if comparison.missing:
        note += f" The old run has {comparison.missing} more, which this one did not measure."
    if comparison.differences:
        note += f" The runs also differ in {'; '.join(comparison.differences)}."
    title, names = f"Against the run of {comparison.old_time}", ("Verdict", "Case", "Measure")
    return Table("changes", title, note, names, ("Old", "New", "Change"), rows)


def _count(capacity: Capacity) -> str:
    return f"{capacity.cameras}{'+' if capacity.is_ceiling else ''}"


def _speeds(figures: Figures) -> list[str]:
    latencies = figures.p50_ms, figures.p95_ms, figures.p99_ms
    return [number(value) for value in (figures.frames_per_second, *latencies)]


def _stages(figures: Figures) -> list[str]:
    if (stages := figures.stages) is None:
        return ["-"] * 4
    return [
        number(ms) for ms in (stages.queue_ms, stages.decode_ms, stages.find_ms, stages.read_ms)
    ]


def _memory(figures: Figures) -> str:
    return number(figures.peak_memory_mb)
