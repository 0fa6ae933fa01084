"""A report as one HTML page, and the geometry of its plots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from signsight_bench.comparison import Comparison
from signsight_bench.report import Measurement, Report
from signsight_bench.standings import best_of_each_peer, leads
from signsight_bench.tables import camera_series, facts, headlines, megabits, number, tables
from signsight_core.pages import render_page

_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 970, 20, 280
_MOST_TICKS = 12
_BUDGETS_SHOWN = 3  # a failed trial's latency has no limit, and would flatten the rest


@dataclass(frozen=True)
class Bar:
    name: str
    parts: Sequence[float]
    text: str
    is_peer: bool = False


@dataclass(frozen=True)
class Bars:
    title: str
    bars: Sequence[Bar]
    legend: Sequence[str] = ()

    def percent(self, part: float) -> float:
        return round(100 * part / (max(sum(bar.parts) for bar in self.bars) or 1), 2)


class CameraPlot:
    """p99 against the number of cameras, in SVG units."""

    left, right, top, bottom = _LEFT, _RIGHT, _TOP, _BOTTOM

    def __init__(self, report: Report) -> None:
        self.series, self.setup = camera_series(report), report.setup
        self._most = max([1, *(row.case.cameras or 1 for row in report.of("cameras"))])
        self._longest = _BUDGETS_SHOWN * self.setup.budget_ms
        self.counts = range(0, self._most + 1, math.ceil(self._most / _MOST_TICKS))
        self.levels = [self.setup.budget_ms * step for step in range(_BUDGETS_SHOWN + 1)]

    def x(self, cameras: int | None) -> float:
        return round(_LEFT + (cameras or 0) / self._most * (_RIGHT - _LEFT), 1)

    def y(self, ms: float | None) -> float:
        share = 1 if ms is None else min(1, ms / self._longest)
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)


def render(report: Report, comparison: Comparison | None = None) -> str:
    plots = {
        "model": _speeds(report.of("model")),
        "detector": _stages(report.of("detector")),
        "served": _speeds(report.of("served")),
        "wire": _bitrates(report),
        "peers": _speeds(
            [lead.ours for lead in leads(report)[:1]]
            + [best for best, _ in best_of_each_peer(report)]
        ),
    }
    return render_page(
        "signsight_bench",
        "benchmark.html",
        report=report,
        facts=facts(report),
        headlines=headlines(report),
        tables=tables(report, comparison),
        plots=plots,
        cameras=CameraPlot(report),
        number=number,
    )


def _name(row: Measurement) -> str:
    case = row.case
    batch = f", batch {case.batch}" if case.batch else ""
    where = {"served": ", gRPC", "peer_served": ", mosec"}.get(case.kind, "")
    return f"{case.contender}, {case.size}{batch}{where}"


def _speeds(rows: Sequence[Measurement]) -> Bars:
    bars = [
        Bar(_name(row), [speed], number(speed), is_peer=bool(row.case.peer))
        for row in rows
        for speed in [row.figures.frames_per_second]
    ]
    return Bars("Frames a second", bars)


def _stages(rows: Sequence[Measurement]) -> Bars:
    bars = []
    for row in rows:
        if (stages := row.figures.stages) and stages.batch_size:
            whole = stages.decode_ms, stages.find_ms, stages.read_ms
            parts = [ms / stages.batch_size for ms in whole]
            bars.append(Bar(_name(row), parts, number(sum(parts))))
    return Bars("Milliseconds a frame", bars, ("decode", "find", "read"))


def _bitrates(report: Report) -> Bars:
    bars = [
        Bar(f"{row.case.engine}, {row.case.frames}", [rate], f"{rate:.2f}")
        for row in report.of("wire")
        for rate in [megabits(row, report.setup.camera_fps)]
    ]
    return Bars("Mbit/s a camera", bars)
