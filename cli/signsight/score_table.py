"""Prints `signsight eval`'s scores, with the counts that they rest on."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from signsight_training.evaluation import CropScores
from signsight_training.scoring import FEWEST_BOXES, Scores


def print_scores(scores: Scores | CropScores) -> None:
    console = Console(markup=False, highlight=False, soft_wrap=True)
    if isinstance(scores, CropScores):
        share = scores.right / scores.crops if scores.crops else None
        console.print(f"Reader accuracy {_figure(share)}: {scores.right} of {scores.crops} crops")
        return
    numbers = (Column(name, justify="right") for name in ("Boxes", "AP50", "Found", "False"))
    table = Table("Sign", *numbers, box=box.SIMPLE)
    for label, sign in scores.by_sign.items():
        row = sign.boxes, _figure(sign.average_precision), sign.found, sign.false
        table.add_row(label, *map(str, row))
    console.print(table)
    console.print(
        f"mAP50 {_figure(scores.map50)} over the {scores.signs_in_map} signs with at least "
        f"{FEWEST_BOXES} boxes ({scores.boxes} boxes in {scores.scenes} scenes)\n"
        f"At the model's threshold: precision {_figure(scores.precision)}, "
        f"recall {_figure(scores.recall)}, wrong speed limits {scores.wrong_limits}"
    )


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
