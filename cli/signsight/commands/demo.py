"""`signsight demo`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from signsight.commands.options import PATH, detector_options


@click.command()
@click.option(
    "--overlay",
    type=PATH,
    default="signsight-demo.mp4",
    help="The video to write. The other files go beside it.",
)
@click.option("--show", is_flag=True, help="Also watch it in a browser.")
@detector_options
def demo(overlay: Path, show: bool, **detector: Any) -> None:
    """Stream a drawn drive through a real server; write its overlay, signs, map and report."""
    from signsight.connection import connect
    from signsight.job import run_job
    from signsight.listing import Listing
    from signsight.outputs import Outputs
    from signsight_client.drawn import drive
    from signsight_client.outputs.overlay import VIDEO_SUFFIX
    from signsight_drives.watcher import SignWatcher

    if overlay.suffix.lower() != VIDEO_SUFFIX:
        raise click.UsageError(f"--overlay must end in {VIDEO_SUFFIX}")
    overlay.parent.mkdir(parents=True, exist_ok=True)
    events, geojson, report = (
        str(overlay.with_name(f"{overlay.stem}-{name}"))
        for name in ("events.jsonl", "signs.geojson", "report.html")
    )
    asked = Outputs({drive.SOURCE: overlay}, None, events, geojson, Path(report), show, "km/h")
    click.echo("This drive is drawn, not filmed: it says nothing about real accuracy.", err=True)
    with ExitStack() as stack:
        client = stack.enter_context(connect(detector))
        model = client.describe()
        watcher = SignWatcher(model, clips=[drive.drawn_clip()])
        outputs = [*asked.open(stack, model.name), Listing(err=True)]
        results = client.stream(drive.drawn_drive(), crops=True, **watcher.wanted)
        stack.enter_context(closing(results))
        totals = run_job(results, watcher, outputs, lambda: drive.FRAMES)
    click.echo(
        f"Wrote {overlay}, {report}, {events} and {geojson}\n"
        "Next: signsight detect YOUR_VIDEO --overlay out.mp4 --report out.html",
        err=True,
    )
    click.get_current_context().exit(1 if totals.problems or totals.was_interrupted else 0)
