"""`signsight train`, `eval` and `export`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from signsight.commands.options import FOLDER, PATH, detector_options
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


@click.command("eval")
@click.argument("data", type=FOLDER)
@detector_options
@click.option("--held-out", is_flag=True, help="Score only the part that training holds out.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
def evaluate(data: Path, held_out: bool, as_json: bool, **detector: Any) -> None:
    """Score a model on labelled DATA."""
    with needs_extra("train"):
        from signsight_training import evaluation
        from signsight_training.datasets.discovery import read_dataset
    from signsight.score_table import print_scores
    from signsight_models.detector import Detector

    corpus = read_dataset(data)
    scored = corpus.split(held_out=True) if held_out else corpus
    scores = evaluation.evaluate(Detector(**detector), scored)
    if as_json:
        click.echo(json.dumps(asdict(scores), indent=2))
    else:
        print_scores(scores)


@click.command()
@click.argument("model", type=FOLDER)
@click.option("--format", "kind", type=click.Choice(["onnx", "tensorrt"]), default="onnx")
@click.option("--data", type=FOLDER, multiple=True, help="ONNX: scenes to calibrate and check on.")
@click.option("--out", type=PATH, help="TensorRT: the engines' folder. [default: MODEL/tensorrt]")
@click.option("--card", type=click.IntRange(0), default=0, help="TensorRT: the GPU to build for.")
def export(model: Path, kind: str, data: tuple[Path, ...], out: Path | None, card: int) -> None:
    """Write a model's float and INT8 ONNX files from its weights, or engines from those."""
    if data if kind == "tensorrt" else out:
        raise click.UsageError("--data is for --format onnx, and --out for --format tensorrt")
    if kind == "tensorrt":
        from signsight_models.engine import choose_engine

        engine = choose_engine(f"tensorrt:{card}", None, None)
        from signsight_models.gpu.assembly import export_tensorrt

        for path in export_tensorrt(model, engine, out or model / "tensorrt"):
            click.echo(f"Wrote {path}", err=True)
        return
    with needs_extra("train"):
        from signsight_training.datasets.discovery import read_datasets
        from signsight_training.export.to_onnx import export_onnx

    export_onnx(model, read_datasets(data).split(held_out=False).scenes)
