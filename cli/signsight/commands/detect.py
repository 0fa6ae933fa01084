"""`signsight detect`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from signsight.commands.options import PATH, Number, connection_options, inputs_argument

if TYPE_CHECKING:
    from signsight_drives.gps.route import Route

_YEARS = 100 * 365 * 86_400.0


def _time(text: str) -> float:
    from signsight_drives.gps.logs import posix_time

    return posix_time(text)


@click.command()
@inputs_argument
@connection_options
@click.option("--min-score", type=Number(0, 1), help="[default: the model's own]")
@click.option("--signs", default="", metavar="all|LABEL,...", help="[default: the model's own]")
@click.option("--jsonl", metavar="FILE|-", help="Write one line of JSON for each frame.")
@click.option("--events", metavar="FILE|-", help="Write one line of JSON for each physical sign.")
@click.option("--geojson", metavar="FILE|-", help="Write the signs as points, for QGIS or JOSM.")
@click.option("--report", type=PATH, help="Write an HTML page of the route, limits and signs.")
@click.option("--overlay", type=PATH, help="Draw the boxes: a file, or a folder for many inputs.")
@click.option("--show", is_flag=True, help="Watch the overlay in a browser.")
@click.option(
    "--gps",
    metavar="FILE|gpsd[://HOST:PORT]",
    help="A GPX or NMEA log, or a live receiver. [default: a log beside or inside each input]",
)
@click.option(
    "--clock-offset",
    type=Number(-_YEARS, _YEARS),
    metavar="SECONDS",
    help="What to add to the camera's clock to get UTC.",
)
@click.option("--start", type=_time, metavar="TIME", help="When the drive began, in ISO 8601.")
@click.option("--country", metavar="CODE", help="Such as DE or GB: says whether limits are in mph.")
@click.option("--camera", metavar="NAME", help="For events. [default: the folder's or camera's]")
@click.option("--rear", metavar="PATTERN", help="A rear camera's files. [default: by usual names]")
@click.option("--skip-rear", is_flag=True, help="Leave a rear camera's videos out.")
@click.option(
    "--frame-rate",
    type=Number(0.01, 1000),
    metavar="RATE",
    help="Track each folder's pictures as consecutive frames, so many a second.",
)
def detect(inputs: tuple[Path | str, ...], **options: Any) -> None:
    """Find the signs in pictures, videos and folders of them, or from a URL or a camera's index.

    Unless an output is named, lists each sign once.
    """
    from signsight_core.errors import SettingError

    try:
        with ExitStack() as stack:
            is_done = _detect(inputs, options, stack)
    except SettingError as error:
        raise click.UsageError(str(error)) from error
    click.get_current_context().exit(0 if is_done else 1)


def _detect(inputs: tuple[Path | str, ...], options: dict[str, Any], stack: ExitStack) -> bool:
    from signsight.connection import connect, examine
    from signsight.job import run_job
    from signsight.listing import Listing
    from signsight.outputs import Outputs
    from signsight_client.sources.inputs import find_sources
    from signsight_client.sources.planning import Filming, Plan
    from signsight_drives.countries import speed_unit
    from signsight_drives.watcher import SignWatcher

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names}

    unit = speed_unit(options["country"]) if options["country"] else None
    sources, overlays = find_sources(inputs, ignore=options["overlay"]), {}
    named = [source.path for source in sources]
    is_live = any(source.is_live for source in sources)
    route = _route(options["gps"], stack, is_live=is_live) if options["gps"] else None
    filming = Filming(route=route, **given("camera", "rear", "frame_rate", "start", "clock_offset"))
    if options["skip_rear"]:
        sources = [s for s in sources if not (s.is_video and filming.is_rear(str(s.path)))]
    if options["overlay"]:
        from signsight_client.outputs.overlay import plan_overlays

        overlays = plan_overlays(sources, options["overlay"])
    asked = Outputs(overlays, unit=unit, **given("jsonl", "events", "geojson", "report", "show"))
    plan = Plan(sources, filming, place=any(given("events", "geojson", "report").values()))
    asked.refuse_clashes([*named, *plan.logs, Path(options["gps"] or "")])
    client = stack.enter_context(connect(options))
    model = client.describe()
    # Made before any output is opened, so that a typing slip in --signs empties no file.
    watcher = SignWatcher(model, clips=plan.clips, **given("min_score", "signs"))
    outputs = asked.open(stack, model.name) or [Listing()]
    results = examine(client, sources, options, crops=asked.need_crops, **watcher.wanted)
    totals = run_job(
        map(plan.timed, stack.enter_context(closing(results))),
        watcher,
        outputs,
        lambda: None if is_live else sum(source.count_frames() for source in sources),
        plan.problems,
    )
    # A camera has no end but an interruption.
    return not totals.problems and (is_live or not totals.was_interrupted)


def _route(gps: str, stack: ExitStack, *, is_live: bool) -> "Route":
    from signsight_drives.gps.gpsd import PORT, gpsd_route
    from signsight_drives.gps.logs import GpsError, read_log
    from signsight_drives.gps.route import Route

    if gps != "gpsd" and not gps.startswith("gpsd://"):
        if not (route := Route(read_log(Path(gps)))).fixes:
            raise GpsError(f"{gps}: it holds no track of GPS fixes")
        return route
    if not is_live:
        raise click.UsageError("gpsd knows where the vehicle is now: for recordings, give a log")
    try:
        address = urlsplit(gps)
        return stack.enter_context(
            gpsd_route(address.hostname or "localhost", address.port or PORT)
        )
    except ValueError as error:
        raise click.UsageError(f"--gps {gps}: {error}") from error
