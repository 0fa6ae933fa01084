"""`signsight check`."""

from pathlib import Path

import click

from signsight.commands.options import PATH
from signsight_core.errors import needs_extra

DATA = click.Path(exists=True, path_type=Path)

names_option = click.option(
    "--names",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file that maps the datasets' class names to labels.",
)


@click.command()
@click.argument("data", nargs=-1, required=True, type=DATA)
@names_option
@click.option("--model", type=PATH, metavar="DIR", help="Whose labels. [default: built in]")
@click.option("--keep-unknown", is_flag=True, help="Make a label of each name that has none.")
def check(
    data: tuple[Path, ...], names: Path | None, model: Path | None, keep_unknown: bool
) -> None:
    """Count what DATA holds, and name every fault in it."""
    with needs_extra("train"):
        from signsight_training.datasets.discovery import check_datasets
        from signsight_training.datasets.names import Naming
    from signsight_models.manifest import DEFAULT_MODEL, Manifest

    labels = Manifest.load(model or DEFAULT_MODEL).labels
    checked = check_datasets(data, Naming(labels, names, keep_unknown))
    click.echo("\n".join(checked.lines()))
    if checked.findings.faults:
        raise SystemExit(1)
