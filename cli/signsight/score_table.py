"""Prints `signsight eval`'s scores, with the counts that they rest on."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table

from signsight_core.text import printable
from signsight_training.evaluation.scoring import (
    FEWEST_BOXES,
    CropScores,
    Scores,
    SignScore,
    Tally,
    figure,
)

_WIDTH = 200  # a narrow terminal may wrap a row, but must not cut its figures short


def print_scores(scores: Scores | CropScores) -> None:
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, width=_WIDTH)
    counts = ("Found", "False", "Precision")
    if isinstance(scores, CropScores):
        console.print(_table(scores.by_sign, "Sign", "Crops", *counts, "Accuracy", "F1"))
        for truth, row in scores.confusion.items():
            if slips := [f"{said} ({count})" for said, count in row.items() if said != truth]:
                console.print(printable(f"{truth} was read as {', '.join(slips)}"))
        if scores.unscored:
            console.print(f"{scores.unscored} crops of other signs are not scored")
        _print_wrong_limits(console, scores.wrong_limits)
        accuracy = figure(scores.right / scores.crops)
        console.print(f"Reader accuracy {accuracy}: {scores.right} of {scores.crops} crops")
        return
    headings = ("Boxes", *counts, "Recall", "F1")
    console.print(_table(scores.by_sign, "Sign", *headings, "AP50", "AP50-95"))
    console.print(_table(scores.by_size, "Shorter side", *headings))
    console.print(
        f"mAP50 {figure(scores.map50)} and mAP50-95 {figure(scores.map50_95)} over the "
        f"{scores.signs_in_map} signs with at least {FEWEST_BOXES} boxes "
        f"({scores.boxes} boxes in {scores.scenes} scenes)"
    )
    if 0 < scores.main_signs_in_map < scores.signs_in_map:
        console.print(
            f"mAP50 {figure(scores.map50_main)} over {scores.main_signs_in_map} of the 16 main "
            f"signs, and {figure(scores.map50_further)} over the further "
            f"{scores.signs_in_map - scores.main_signs_in_map}"
        )
    console.print(
        f"At a threshold of {scores.min_score:g}: precision {figure(scores.precision)}, "
        f"recall {figure(scores.recall)}, F1 {figure(scores.f1)}"
    )
    _print_wrong_limits(console, scores.wrong_limits)


def _print_wrong_limits(console: Console, count: int) -> None:
    console.print(f"Wrong speed limits: {count}", style="bold red" if count else None)


def _table(rows: Mapping[str, Tally], first: str, *headings: str) -> Table:
    numbers = (Column(heading, justify="right") for heading in headings)
    table = Table(first, *numbers, box=box.SIMPLE, collapse_padding=True, pad_edge=False)
    for name, row in rows.items():
        shares = [row.precision, row.recall, row.f1]
        shares += [row.ap50, row.ap50_95] if isinstance(row, SignScore) else []
        counts = map(str, (row.boxes, row.found, row.false))
        table.add_row(printable(name), *counts, *map(figure, shares))
    return table
