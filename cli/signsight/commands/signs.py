"""`signsight signs`."""

import json
from pathlib import Path

import click

from signsight.commands.options import PATH


@click.command()
@click.option("--model", type=PATH, metavar="DIR", help="[default: the built-in model]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with OpenStreetMap tags.")
def signs(model: Path | None, as_json: bool) -> None:
    """List the signs that a model knows. Those with a * are reported by default."""
    from signsight_core.catalogue import catalogue
    from signsight_models.manifest import DEFAULT_MODEL, Manifest

    manifest, known = Manifest.load(model or DEFAULT_MODEL), catalogue()
    ours = [label for label in known if label in manifest.labels]
    labels = [*ours, *(label for label in manifest.labels if label not in known)]
    meanings = {label: known[label].meaning for label in ours}
    if as_json:
        rows = [
            {
                "label": label,
                "meaning": meanings.get(label),
                "default": label in manifest.default_signs,
                "osm": known[label].osm if label in known else {"traffic_sign": label},
            }
            for label in labels
        ]
        click.echo(json.dumps(rows, indent=2))
        return
    width = max(map(len, labels))
    for label in labels:
        mark = "*" if label in manifest.default_signs else " "
        click.echo(f"{label:{width}} {mark} {meanings.get(label, '')}".rstrip())
