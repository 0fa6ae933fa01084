"""`signsight bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from signsight.commands.options import PATH, detector_options


@click.command()
@click.argument("inputs", nargs=-1, type=PATH)
@detector_options
@click.option("--seconds", type=click.FloatRange(0.1), default=5.0, help="For each measurement.")
@click.option("--peers", is_flag=True, help="Also time YOLO26n at 1280 px, on the same frames.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not text.")
def bench(
    inputs: tuple[Path, ...], seconds: float, peers: bool, as_json: bool, **detector: Any
) -> None:
    """Measure a server of its own, on INPUTS as 720p JPEG frames, or else on drawn ones."""
    from signsight_bench.report import describe, measure

    report = measure(inputs, detector, seconds, peers=peers)
    click.echo(json.dumps(asdict(report), indent=2) if as_json else describe(report))
