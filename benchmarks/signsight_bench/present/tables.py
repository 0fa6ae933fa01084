"""A report's figures as tables, for the terminal and the page alike."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from signsight_bench.present.verdicts import leads
from signsight_bench.report import MOST_SKIPPED, Measurement, Report, fastest

Cells: TypeAlias = dict[str, str | float | None]
"""By heading."""

_STAGED = ("model", "detector", "served")
_ALONE = "to signs, from one calling thread. Times are milliseconds for a batch."
# Each table's title, its note, and the headings of its bars.
_SECTIONS: dict[str, tuple[str, str, *tuple[str, ...]]] = {
    "sizing": (
        "What each device carries, in H.264",
        "Footage of {camera_fps:g} frames/s. The last two columns are for {fleet} live cameras "
        "(--fleet): servers like this one, with none to spare, and the traffic that reaches them.",
        "Hours of footage an hour",
    ),
    "model": ("The model alone", f"From decoded pixels {_ALONE}", "Frames/s"),
    "detector": ("The detector", f"From JPEG bytes {_ALONE}", "Decode", "Find", "Read"),
    "served": (
        "Served through gRPC",
        "JPEG frames as fast as they are taken, so the queue is always full. Batch is the mean, "
        "over any limit that was set, and a stage's milliseconds are a batch's.",
        "Frames/s",
    ),
    "wire": (
        "On the wire",
        "The same consecutive frames of {footage}, as pictures and as video packets. "
        "Mbit/s is one camera's, at {camera_fps:g} frames/s.",
        "Mbit/s",
    ),
    "cameras": (
        "Cameras",
        "Each sends {camera_fps:g} frames/s, and milliseconds count from when a frame was due. "
        "Held means p99 within {budget_ms:g} ms and under {most_skipped:.0%} skipped.",
    ),
    "peers": (
        "Peers",
        "Untrained weights, and the same frames. On the CPU a peer has a process for every core, "
        "its fastest engine, and no server unless mosec is named. On a GPU they are not tuned.",
        "Frames/s",
    ),
}


@dataclass(frozen=True)
class Row:
    names: dict[str, str]
    numbers: Cells
    is_bad: bool = False


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    note: str
    rows: Sequence[Row]
    bars: Sequence[str] = ()
    """The headings of the numbers that the page draws end to end, as a bar for each row."""


def number(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    return (
        f"{value:.{0 if value >= 99.95 or isinstance(value, int) else 1 if value >= 9.995 else 2}f}"
    )


def facts(report: Report) -> dict[str, str]:
    machine, setup = report.machine, report.setup
    memory = f", {machine.memory_mb / 1e3:.0f} GB" if machine.memory_mb else ""
    hardware = f"{machine.processor}, {machine.cores} cores{memory}, {machine.system}"
    told = {
        "Time": f"{report.time}, {setup.seconds:g} s a measurement",
        "Client" if setup.server else "Machine": hardware,
        "GPUs": "; ".join(machine.gpus),
        "Server": setup.server or "its own, sharing the cores with the client",
        "Model": setup.model + (", high detail" if setup.detail == "high" else ""),
        "Frames": setup.frames,
        "Ready": "; ".join(f"{name} in {s:.1f} s" for name, s in report.seconds_to_ready.items()),
    }
    return {name: text for name, text in told.items() if text}


def tables(report: Report, fleet: int) -> list[Table]:
    """`fleet` is the number of cameras to size for."""
    setup = report.setup
    rows = {kind: [_stages(row) for row in report.of(kind)] for kind in _STAGED}
    rows |= {
        "sizing": list(_sizing(report, fleet)),
        "wire": [_wire(row, setup.camera_fps) for row in report.of("wire")],
        "cameras": list(_cameras(report)),
        "peers": list(_peers(report)),
    }
    values = vars(setup) | {"fleet": fleet, "most_skipped": MOST_SKIPPED}
    return [
        Table(key, title, note.format_map(values), rows[key], bars)
        for key, (title, note, *bars) in _SECTIONS.items()
        if rows[key]
    ]


def camera_series(report: Report) -> dict[tuple[str, str], list[Measurement]]:
    """By engine and frames, with the fewest cameras first."""
    series: dict[tuple[str, str], list[Measurement]] = {}
    for row in sorted(report.of("cameras"), key=lambda row: row.case.cameras or 0):
        series.setdefault((row.case.engine, row.case.frames), []).append(row)
    return series


def _sizing(report: Report, fleet: int) -> Iterator[Row]:
    setup, series = report.setup, camera_series(report)
    videos = [row for row in report.of("wire") if row.case.wire == "h264"]
    for row in videos:
        cpus = (v.speed for v in videos if (v.case.device, v.case.size) == ("cpu", row.case.size))
        tried = series.get((row.case.engine, row.case.frames), [])
        held = [trial.case.cameras or 0 for trial in tried if setup.is_held(trial.figures)]
        most = max(held, default=0 if tried else None)
        is_exact = not most or any(trial.case.cameras == most + 1 for trial in tried)
        servers = math.ceil(fleet / most) if most else None
        cells: Cells = {
            "Frames/s": row.speed,
            "Over the CPU": f"{row.speed / cpu:.1f}x" if (cpu := next(cpus, 0)) else None,
            "Hours of footage an hour": row.speed / setup.camera_fps,
            "Cameras held": most if is_exact else f"{most}+",
            "Servers": servers if is_exact or servers == 1 else f"at most {servers}",
            "Mbit/s": fleet * row.megabits(setup.camera_fps),
        }
        yield replace(_row(row, {}), numbers=cells)


def _wire(row: Measurement, camera_fps: float) -> Row:
    sizes = {"kB a frame": row.frame_kilobytes, "Mbit/s": row.megabits(camera_fps)}
    return _row(row, {"Frames/s": row.speed, **sizes})


def _cameras(report: Report) -> Iterator[Row]:
    for series in camera_series(report).values():
        for row in series:
            figures, is_held = row.figures, report.setup.is_held(row.figures)
            cells: Cells = {"Cameras": row.case.cameras, "Held": "yes" if is_held else "no"}
            cells |= _speeds(row)
            cells["Skipped"] = f"{figures.skipped} of {figures.skipped + figures.examined}"
            yield replace(_row(row, cells), is_bad=not is_held)


def _peers(report: Report) -> Iterator[Row]:
    """Each on its fastest engine of each device."""
    ours = [lead.ours for lead in leads(report)][:1]
    groups = {("SignSight, gRPC", "cpu"): ours} if ours else {}
    for row in report.of("peer", "peer_served"):
        server = ", mosec" if row.case.kind == "peer_served" else ""
        name = f"{row.case.peer} {row.case.peer_side} px{server}"
        groups.setdefault((name, row.case.device), []).append(row)
    for (name, _), rows in groups.items():
        best = fastest(rows)
        second = max((row.speed for row in rows if row is not best), default=None)
        names = {"Detector": name, "Engine": best.case.engine}
        yield Row(names, _speeds(best) | {"Next engine's frames/s": second})


def _row(row: Measurement, numbers: Cells) -> Row:
    names = {"Engine": row.case.engine, "Frames": row.case.frames}
    return Row(names, numbers | {"MB": row.figures.peak_memory_mb})


def _speeds(row: Measurement) -> Cells:
    of = row.figures
    return {"Frames/s": row.speed, "p50": of.p50_ms, "p95": of.p95_ms, "p99": of.p99_ms}


def _stages(row: Measurement) -> Row:
    stages = vars(row.figures.stages) if row.figures.stages else {}
    batch, names = number(row.case.batch), ["Decode", "Find", "Read"]
    if row.case.kind == "served":
        batch = number(stages.get("batch_size")) + (f"/{batch}" if row.case.batch else "")
        names.insert(0, "Queue")
    spent = {name: stages.get(f"{name.lower()}_ms") for name in names}
    return _row(row, {"Batch": batch, **_speeds(row), **spent})
