"""`signsight demo`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from signsight.commands.options import PATH, detector_options


@click.command()
@click.option("--overlay", type=PATH, default="signsight-demo.mp4", help="The video to write.")
@detector_options
def demo(overlay: Path, **detector: Any) -> None:
    """Stream a drawn drive through a real server, and write it with its boxes."""
    from signsight.connection import connect
    from signsight.job import run_job
    from signsight_client.drawn import drive
    from signsight_client.overlay import VIDEO_SUFFIX, OverlayWriter

    if overlay.suffix.lower() != VIDEO_SUFFIX:
        raise click.UsageError(f"--overlay must end in {VIDEO_SUFFIX}")
    click.echo("This drive is drawn, not filmed: it says nothing about real accuracy.", err=True)
    with (
        connect(detector) as client,
        closing(OverlayWriter({drive.SOURCE: overlay})) as writer,
        closing(client.stream(drive.drawn_drive())) as results,
    ):
        problems = run_job(results, [writer], lambda: drive.FRAMES)
    click.echo(f"Wrote {overlay}. Next: signsight detect YOUR_VIDEO --overlay out.mp4", err=True)
    click.get_current_context().exit(1 if problems else 0)
