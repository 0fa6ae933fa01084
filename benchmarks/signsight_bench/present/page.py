"""A report as one HTML page."""

from collections.abc import Sequence

from signsight_bench.present.tables import Row, Table, camera_series, facts, number
from signsight_bench.present.verdicts import doubts, headlines
from signsight_bench.report import Report
from signsight_core.pages import render_page


def render(report: Report, tables: Sequence[Table]) -> str:
    return render_page(
        "signsight_bench",
        "benchmark.html",
        report=report,
        facts=facts(report),
        headlines=headlines(report),
        doubts=list(doubts(report)),
        tables=tables,
        series=camera_series(report),
        number=number,
        bar=_bar,
    )


def _bar(table: Table, row: Row) -> list[float]:
    """Its parts, as shares of the table's longest bar."""

    def parts(row: Row) -> list[float]:
        return [float(row.numbers[heading] or 0) for heading in table.bars]

    longest = max(sum(parts(other)) for other in table.rows)
    return [part / (longest or 1) for part in parts(row)]
