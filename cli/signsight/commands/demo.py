"""`signsight demo`."""

import shlex
from pathlib import Path
from typing import Unpack

import click

from signsight.commands.options import PATH, GroupedCommand, detector_options
from signsight.options import ServerOptions
from signsight_client.options import JobOptions
from signsight_core.text import printable


@click.command(cls=GroupedCommand)
@click.option(
    "--overlay",
    type=PATH,
    default="signsight-demo.mp4",
    help="The video to write. The other files go beside it.",
)
@click.option("--show", is_flag=True, help="Also watch it in a browser.")
@detector_options
def demo(overlay: Path, show: bool, **detector: Unpack[ServerOptions]) -> None:
    """Stream a drawn drive through a real server; write its overlay, report and inventory."""
    from signsight.listing import Listing
    from signsight.terminal import run_in_terminal
    from signsight_client.footage import drawn_footage
    from signsight_client.outputs.overlay_files import VIDEO_SUFFIX
    from signsight_client.pipeline import Job

    if overlay.suffix.lower() != VIDEO_SUFFIX:
        raise click.UsageError(f"--overlay must end in {VIDEO_SUFFIX}")
    overlay.parent.mkdir(parents=True, exist_ok=True)
    events, geojson, report, inventory = (
        overlay.with_name(f"{overlay.stem}-{name}")
        for name in ("events.jsonl", "signs.geojson", "report.html", "inventory.gpkg")
    )
    options = JobOptions(
        overlay=overlay,
        events=events,
        geojson=geojson,
        report=report,
        inventory=inventory,
        show=show,
        country="DE",
    )
    job = Job(drawn_footage(), options)
    click.echo("This drive is drawn, not filmed: it says nothing about real accuracy.", err=True)
    status = run_in_terminal(job, detector, [Listing(err=True)])
    click.echo(
        printable(f"Wrote {overlay}, {report}, {events}, {geojson} and {inventory}"), err=True
    )
    click.echo(printable(f"Next: signsight review {shlex.quote(str(inventory))}"), err=True)
    click.echo(
        "Then: signsight detect YOUR_CARD --inventory signs.gpkg --report out.html", err=True
    )
    click.get_current_context().exit(status)
