"""Prints a report."""

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from signsight_bench.comparison import Comparison
from signsight_bench.report import Report
from signsight_bench.tables import Table, facts, headlines, tables

_WIDTH = 200  # a narrow terminal may wrap a row, but must not cut its figures short


def plain_console(*, stderr: bool = False) -> Console:
    """Names are printed as they are, never as rich's markup."""
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True, width=_WIDTH
    )


def print_report(console: Console, report: Report, comparison: Comparison | None = None) -> None:
    for name, text in facts(report).items():
        console.print(f"{name:<8} {text}")
    console.print()
    for table in tables(report, comparison):
        print_table(console, table)
    for figure, meaning in headlines(report):
        console.print(f"{figure:>6} {meaning}", style="bold")


def print_table(console: Console, table: Table) -> None:
    console.print(table.title, style="bold")
    console.print(table.note, style="dim")
    numbers = (Column(heading, justify="right") for heading in table.numbers)
    drawn = RichTable(*table.names, *numbers, box=box.SIMPLE, collapse_padding=True, pad_edge=False)
    for row in table.rows:
        drawn.add_row(*row.names, *row.numbers, style="red" if row.is_bad else None)
    console.print(drawn if table.rows else "")
