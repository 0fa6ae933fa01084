"""`signsight detect`."""

import logging
from dataclasses import replace
from typing import Unpack

import click
from click.core import ParameterSource

from signsight.commands.options import (
    DETECTOR_OPTIONS,
    PATH,
    GroupedCommand,
    Number,
    connection_options,
    option_group,
)
from signsight.commands.send import send_options
from signsight.options import Options
from signsight_client.options import RANGES
from signsight_core.text import printable

log = logging.getLogger(__name__)

_outputs = option_group(
    "Outputs",
    click.option("--events", metavar="FILE|-", help="A line of JSON for each physical sign."),
    click.option("--jsonl", metavar="FILE|-", help="A line of JSON for each frame."),
    click.option("--geojson", metavar="FILE|-", help="The signs as points, for QGIS or JOSM."),
    click.option("--report", metavar="FILE|-", help="An HTML page of the route, limits and signs."),
    click.option(
        "--inventory",
        type=PATH,
        metavar="FILE.gpkg",
        help="Add the drives to a GeoPackage with one point for each sign. It resumes.",
    ),
    click.option("--overlay", type=PATH, help="The boxes drawn: a file, or a folder for many."),
    click.option(
        "--labels", type=PATH, metavar="DIR", help="Chosen frames and boxes, as a YOLO dataset."
    ),
    click.option("--show", is_flag=True, help="Watch the overlay in a browser."),
)
_signs = option_group(
    "Signs",
    click.option("--signs", metavar="all|LABEL,...", help="[default: the model's own]"),
    click.option("--min-score", type=Number(0, 1), help="[default: the model's own]"),
    click.option(
        "--country", metavar="CODE", help="Such as DE or GB: its speed unit and default limits."
    ),
)
_place = option_group(
    "Time and place",
    click.option(
        "--gps",
        metavar="FILE|gpsd[://HOST:PORT]",
        help="A GPX or NMEA log, or a live receiver. "
        "[default: the logs beside and inside each input]",
    ),
    click.option("--start", metavar="TIME", help="When the drive began, in ISO 8601."),
    click.option(
        "--clock-offset",
        type=Number(*RANGES["clock_offset"]),
        metavar="SECONDS",
        help="What to add to the camera's clock to get UTC.",
    ),
    click.option(
        "--time-scale",
        type=Number(*RANGES["time_scale"]),
        metavar="FACTOR",
        help="Real seconds in a second of video: 30 for a time-lapse, 0.25 for slow motion.",
    ),
)
_cameras = option_group(
    "Cameras",
    click.option(
        "--camera", metavar="NAME", help="For events. [default: the folder's or camera's]"
    ),
    click.option(
        "--rear", metavar="PATTERN", help="A rear camera's files. [default: by usual names]"
    ),
    click.option(
        "--fov",
        type=Number(*RANGES["fov"]),
        metavar="DEGREES",
        help="The lens's horizontal angle, for placing signs. [default: estimated]",
    ),
    click.option("--skip-rear", is_flag=True, help="Leave a rear camera's videos out."),
    click.option(
        "--frame-rate",
        type=Number(*RANGES["frame_rate"]),
        metavar="RATE",
        help="Track each folder's pictures as consecutive frames, so many a second.",
    ),
)


@click.command(cls=GroupedCommand)
@click.argument("inputs", nargs=-1, required=True)
@_outputs
@send_options
@_signs
@_place
@_cameras
@connection_options
def detect(inputs: tuple[str, ...], **options: Unpack[Options]) -> None:
    """Find the signs in pictures, videos and folders of them, or from a URL or a camera's index.

    Unless an output is named, lists each sign once. An output replaces only an earlier output.
    """
    from signsight.listing import Listing
    from signsight.terminal import run_in_terminal
    from signsight_client.footage import open_footage
    from signsight_client.pipeline import Job

    context = click.get_current_context()
    for name in DETECTOR_OPTIONS if options["server"] else ():
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name} is the server's choice: give it to `signsight serve`")
    placed = ("events", "geojson", "report", "inventory", "send", "gps", "country")
    needs_place = any(options.get(name) for name in placed)
    with open_footage(inputs, options, place=needs_place or bool(options["jsonl"])) as footage:
        # Frame lines are whole without positions, so a bad GPS log does not fail their job.
        for problem in () if needs_place else footage.problems:
            log.warning("%s", printable(problem))
        job = Job(footage if needs_place else replace(footage, problems=()), options)
        context.exit(run_in_terminal(job, options, [Listing()] if job.requested.is_empty else []))
