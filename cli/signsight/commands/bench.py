"""`signsight bench`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from click.core import ParameterSource

from signsight.commands.options import (
    DETECTOR_OPTIONS,
    FILE,
    GroupedCommand,
    Number,
    connection_options,
    option_group,
    setting,
)
from signsight_core.files import check_distinct, check_output, write_whole

if TYPE_CHECKING:
    from signsight.options import ServerOptions
    from signsight_bench.plan import Plan

_PARTS = ("model", "detector", "served", "wire", "cameras")
_SIZES = ("720p", "1080p", "4k")
_ACCESS_OPTIONS = ("tls", "tls_ca", "tls_cert", "tls_key", "token_file")
_OUTPUT = click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path)
_STDOUT = Path("-")
_CAMERAS = click.IntRange(1, 512)


class _List(click.ParamType):  # type: ignore[type-arg]
    """Values with commas between them."""

    name = "list"

    def __init__(self, item: click.ParamType) -> None:  # type: ignore[type-arg]
        self._item = item

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[Any, ...]:
        items = (self._item.convert(text.strip(), param, ctx) for text in value.split(","))
        return tuple(dict.fromkeys(items))


@click.command(cls=GroupedCommand)
@click.argument("inputs", nargs=-1, type=click.Path(exists=True, path_type=Path))
@option_group(
    "Measuring",
    click.option(
        "--only",
        "parts",
        type=_List(click.Choice(_PARTS)),
        default=",".join(_PARTS),
        metavar="PART,...",
        help="What to measure.",
    ),
    click.option(
        "--size",
        "sizes",
        type=_List(click.Choice(_SIZES, case_sensitive=False)),
        default=",".join(_SIZES),
        metavar="SIZE,...",
        help="Frame sizes. Video, peers and a device's other runtimes get only the first.",
    ),
    click.option(
        "--batch",
        "batches",
        type=_List(click.IntRange(1, 64)),
        metavar="N,...",
        help="Batch sizes, for the server too. [default: 1 and the device's largest]",
    ),
    setting("--workers", type=click.IntRange(1), help="Inference threads. [default: by device]"),
    click.option("--full", is_flag=True, help="Measure everything on every runtime and precision."),
    click.option("--seconds", type=Number(0.1, 3600), default=1.5, help="For each measurement."),
    click.option("--peers", is_flag=True, help="Also time YOLOv5n and YOLO26n."),
)
@option_group(
    "Cameras",
    click.option(
        "--cameras",
        type=_List(_CAMERAS),
        metavar="N,...",
        help="Numbers of cameras to try. [default: search for the most that are held]",
    ),
    click.option("--max-cameras", type=_CAMERAS, default=256, help="Where the search stops."),
    click.option("--camera-fps", type=Number(1, 240), default=30, help="Each one's frame rate."),
    click.option("--budget-ms", type=Number(0.1, 60_000), default=50, help="For p99 latency."),
    click.option(
        "--fleet", type=click.IntRange(1, 10**6), default=100, help="Say what so many would need."
    ),
)
@option_group(
    "Reports",
    click.option("--json", "json_file", type=_OUTPUT, metavar="FILE|-", help="Store the figures."),
    click.option("--html", type=_OUTPUT, metavar="FILE|-", help="Write a page with plots."),
    click.option("--compare", type=FILE, metavar="OLD.json", help="Show what has changed."),
    click.option(
        "--tolerance",
        type=Number(0, 1000),
        default=10,
        help="Percent that --compare overlooks.",
    ),
    click.option("--read", type=FILE, metavar="RUN.json", help="Show a stored run, not a new one."),
)
@connection_options
def bench(
    json_file: Path | None,
    html: Path | None,
    compare: Path | None,
    tolerance: float,
    fleet: int,
    read: Path | None,
    **options: Any,
) -> None:
    """Measure speed, latency, memory and the most cameras that this machine carries.

    Frames come from the pictures, videos and folders in INPUTS, or else are drawn.
    """
    from signsight_bench.present import comparison, page, tables, terminal
    from signsight_bench.report import read_report

    outputs = [path for path in (json_file, html) if path]
    check_distinct(outputs, [*options["inputs"], *filter(None, [read, compare])])
    for path in set(outputs) - {_STDOUT}:
        check_output(path)
    old = read_report(compare) if compare else None
    if read:
        _refuse(list(options), "--read measures nothing")
        report = read_report(read)
    else:
        from signsight_bench.run import measure

        report = measure(_plan(options))
    shown = tables.tables(report, fleet)
    if old:
        shown.append(comparison.compare(old, report, tolerance / 100))
    if json_file and report.measurements:
        _write(json_file, report.to_json())
    if html and report.measurements:
        _write(html, page.render(report, shown).encode())
    terminal.print_report(terminal.plain_console(stderr=_STDOUT in outputs), report, shown)
    if report.problems:
        raise click.ClickException("\n".join(report.problems))


# A benchmark neither thins its frames nor outwaits a lost server.
bench.params = [p for p in bench.params if p.name not in ("max_fps", "max_bitrate", "reconnect")]


def _plan(options: dict[str, Any]) -> "Plan":
    from signsight.connection import credentials
    from signsight_bench.measure.load import Access
    from signsight_bench.plan import Plan

    given = {name: options.pop(name) for name in _ACCESS_OPTIONS}
    options = {name: value for name, value in options.items() if value is not None}
    if "server" not in options:
        _refuse(_ACCESS_OPTIONS, "it needs --server")
        return Plan(**options)
    _refuse([*DETECTOR_OPTIONS, "workers", "batches"], "with --server, that is the server's choice")
    if set(options["parts"]) <= {"model", "detector"}:
        raise click.UsageError("with --server, --only must name served, wire or cameras")
    return Plan(access=Access(*credentials(cast("ServerOptions", given))), **options)


def _refuse(names: Sequence[str], reason: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") == ParameterSource.COMMANDLINE
        if option.name in names and is_given and context.params[option.name] != ():
            raise click.UsageError(f"{option.opts[0]} cannot be used: {reason}")


def _write(path: Path, content: bytes) -> None:
    if path == _STDOUT:
        click.echo(content, nl=False)
    else:
        write_whole(path, content)
