"""Prints a report."""

from collections.abc import Sequence

import rich.table
from rich.box import SIMPLE
from rich.console import Console

from signsight_bench.present.tables import Table, facts, number
from signsight_bench.present.verdicts import doubts, headlines
from signsight_bench.report import Report
from signsight_core.text import printable

_WIDTH = 200  # a narrow terminal may wrap a row, but must not cut its figures short


def plain_console(*, stderr: bool = False) -> Console:
    """Names are printed as they are, never as rich's markup."""
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True, width=_WIDTH
    )


def print_report(console: Console, report: Report, tables: Sequence[Table]) -> None:
    for name, text in facts(report).items():
        console.print(f"{name:<8} {printable(text)}")
    console.print()
    for table in tables:
        print_table(console, table)
    for figure, meaning in headlines(report):
        console.print(f"{figure:>6} {printable(meaning)}", style="bold")
    for doubt in doubts(report):
        console.print(f"Warning: {doubt}", style="yellow")


def print_table(console: Console, table: Table) -> None:
    console.print(printable(table.title), style="bold")
    console.print(printable(table.note), style="dim")
    drawn = rich.table.Table(box=SIMPLE, collapse_padding=True, pad_edge=False)
    for first in table.rows[:1]:
        for heading in first.names | first.numbers:
            drawn.add_column(heading, justify="left" if heading in first.names else "right")
    for row in table.rows:
        cells = (printable(number(cell)) for cell in (row.names | row.numbers).values())
        drawn.add_row(*cells, style="red" if row.is_bad else None)
    console.print(drawn)
