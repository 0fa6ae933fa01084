"""`signsight export`."""

from pathlib import Path

import click

from signsight.commands.check import DATA
from signsight.commands.options import PATH
from signsight_core.errors import needs_extra
from signsight_core.files import check_output

_ULTRALYTICS_SUFFIXES = (".pt", ".onnx")


@click.command()
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.option("--format", "kind", type=click.Choice(["onnx", "tensorrt"]), default="onnx")
@click.option("--data", type=DATA, multiple=True, help="ONNX: scenes to calibrate and check on.")
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="The model folder to make of a file, or the engines' folder. [default: MODEL/tensorrt]",
)
@click.option("--card", type=click.IntRange(0), default=0, help="TensorRT: the GPU to build for.")
def export(model: Path, kind: str, data: tuple[Path, ...], out: Path | None, card: int) -> None:
    """Write a model folder's ONNX files from its weights, or engines from those.

    MODEL may also be an Ultralytics .onnx file, or a .pt file that you trust, which becomes a
    model folder.
    """
    if model.is_file():
        if model.suffix.lower() not in _ULTRALYTICS_SUFFIXES:
            raise click.UsageError("MODEL is a model folder, or an Ultralytics .pt or .onnx file")
        if kind == "tensorrt" or not out:
            raise click.UsageError(
                f"first make a model folder of it: signsight export {model} --out DIR"
            )
    elif data if kind == "tensorrt" else out:
        raise click.UsageError("--data is for --format onnx, and --out for a file or for engines")
    if kind == "tensorrt":
        from signsight_models.engine import choose_engine

        out = out or model / "tensorrt"
        for name in ("finder", "reader"):
            check_output(out / f"{name}.plan", is_own=_is_our_engine, new_folders=True)
        engine = choose_engine(f"tensorrt:{card}", None, None)
        from signsight_models.gpu.assembly import export_tensorrt

        for path in export_tensorrt(model, engine, out):
            click.echo(f"Wrote {path}", err=True)
        return
    with needs_extra("train"):
        from signsight_training.datasets.discovery import read_datasets
        from signsight_training.export.from_ultralytics import export_ultralytics
        from signsight_training.export.to_onnx import export_onnx

    corpus = read_datasets(data).split(held_out=False)
    scenes = corpus.scenes + corpus.unfinished  # exporting needs no labels
    if out:
        export_ultralytics(model, out, scenes)
    else:
        export_onnx(model, scenes)


def _is_our_engine(path: Path) -> bool:
    """An engine is binary, and keeps its graph's names for its input and output."""
    content = path.read_bytes()
    return b"\0" in content and b"pixels" in content and b"answers" in content
