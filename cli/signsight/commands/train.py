"""`signsight train`."""

from pathlib import Path
from typing import Any

import click

from signsight.commands.options import FOLDER, PATH
from signsight_models.errors import needs_extra

_COUNT = click.IntRange(1)


@click.command()
@click.argument("data", nargs=-1, required=True, type=FOLDER)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="The model folder to make.")
@click.option(
    "--arch", "architecture", default="cascade", help="Or a one-stage model: yolov5n, ..."
)
@click.option(
    "--weights",
    type=click.Path(exists=True, path_type=Path),
    help="Start from a model folder, or from an Ultralytics .pt file that you trust.",
)
@click.option("--rounds", type=_COUNT, help="A checkpoint follows each. [default: the recipe's]")
@click.option("--finder-steps", type=_COUNT, help="In a round. [default: the recipe's]")
@click.option("--reader-steps", type=_COUNT, help="In a round. [default: the recipe's]")
@click.option("--seed", type=int, help="[default: the recipe's]")
def train(data: tuple[Path, ...], out: Path, weights: Path | None, **changes: Any) -> None:
    """Train a model on DATA, and export it. Run it again to resume."""
    with needs_extra("train"):
        from signsight_training import train as training
        from signsight_training.recipe import Recipe

    recipe = Recipe(**{name: value for name, value in changes.items() if value is not None})
    training.train(data, out, recipe, weights)
