"""`signsight inventory`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from signsight.commands.options import PATH
from signsight_core.text import counted, printable


@click.command()
@click.argument("path", metavar="INVENTORY", type=PATH)
@click.option("--geojson", type=PATH, metavar="FILE|-", help="Its signs, for JOSM or a web map.")
@click.option("--csv", type=PATH, metavar="FILE|-", help="Its signs, for a spreadsheet.")
@click.option(
    "--dataset", type=PATH, metavar="DIR", help="The reviewed signs, for `signsight train`."
)
@click.option(
    "--forget",
    type=PATH,
    multiple=True,
    metavar="FOOTAGE",
    help="First take out a file or a folder, such as one that was added with the wrong clock.",
)
def inventory(
    path: Path,
    geojson: Path | None,
    csv: Path | None,
    dataset: Path | None,
    forget: tuple[Path, ...],
) -> None:
    """Count or export the signs of an inventory from `detect --inventory`."""
    from signsight_client.review.dataset import NAMES_FILE, check_folder, write_dataset
    from signsight_core.files import check_distinct, check_output, read_head, whole_file
    from signsight_drives.inventory import browsing, exports, files, geopackage

    writers = ((geojson, exports.write_geojson), (csv, exports.write_csv))
    texts = [(target, write) for target, write in writers if target]
    check_distinct([target for target, _ in texts], [path])
    for target, _ in texts:
        if str(target) != "-":
            check_output(target, is_own=lambda old: exports.is_own_export(read_head(old)))
    if dataset:
        check_folder(dataset)
    if forget:
        with geopackage.writing(path) as database:
            count = sum(files.forget(database, footage) for footage in forget)
        click.echo(f"Took out {counted(count, 'file')}", err=True)
    with geopackage.reading(path) as database:
        if dataset:
            count = write_dataset(database, dataset)
            names = dataset / NAMES_FILE
            command = f"signsight train {dataset} --names {names} --out my-model"
            click.echo(printable(f"Wrote {counted(count, 'crop')}. Next: {command}"), err=True)
        for target, write in texts:
            with whole_file(target) if str(target) != "-" else nullcontext() as partial:
                place = partial or sys.stdout.fileno()
                with open(place, "w", encoding="utf-8", newline="", closefd=bool(partial)) as file:
                    write(database, file)
        click.echo(browsing.summary(database), err=bool(texts or dataset))
