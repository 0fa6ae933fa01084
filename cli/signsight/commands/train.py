"""`signsight train`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from signsight.commands.check import DATA, names_option
from signsight.commands.options import PATH, GroupedCommand, Number, option_group
from signsight_core.errors import needs_extra

_COUNT = click.IntRange(1)


@click.command(cls=GroupedCommand)
@click.argument("data", nargs=-1, required=True, type=DATA)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The model folder to make.")
@names_option
@click.option("--own-labels", is_flag=True, help="Report the data's labels, and not the model's.")
@click.option(
    "--recipe",
    type=click.Choice(["fine-tune", "full"]),
    help="Full learns only what DATA shows. [default: fine-tune, but full for a new --arch]",
)
@click.option(
    "--arch", "architecture", default="cascade", help="Or a one-stage model: yolov5n, ..."
)
@click.option(
    "--weights",
    type=DATA,
    help="Start from a model folder, or from an Ultralytics .pt file that you trust. "
    "[default: fine-tuning starts from the built-in model]",
)
@option_group(
    "Changes to the recipe",
    click.option("--minutes", type=Number(0.01, 10**6), help="Train this long; count no steps."),
    click.option("--rounds", type=_COUNT, help="A checkpoint follows each."),
    click.option("--finder-steps", type=click.IntRange(0), help="In a round."),
    click.option("--reader-steps", type=_COUNT, help="In a round."),
    click.option("--finder-batch", type=click.IntRange(2)),
    click.option("--reader-batch", type=click.IntRange(2)),
    click.option("--learning-rate", type=Number(0, 10, min_open=True)),
    click.option("--seed", type=int),
)
def train(
    data: tuple[Path, ...],
    out: Path,
    names: Path | None,
    own_labels: bool,
    recipe: str | None,
    weights: Path | None,
    **changes: Any,
) -> None:
    """Train a model on DATA, and export it. Run it again to resume."""
    with needs_extra("train"):
        from signsight_training import train as training

    chosen = training.choose_recipe(recipe, changes["architecture"], weights)
    chosen = replace(chosen, **{key: value for key, value in changes.items() if value is not None})
    training.train(data, out, chosen, weights, names, own_labels=own_labels)
