"""`signsight export`."""

from pathlib import Path

import click

from signsight.commands.options import FOLDER, PATH
from signsight_models.errors import needs_extra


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
