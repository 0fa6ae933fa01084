"""`signsight bench`."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from click.core import ParameterSource

from signsight.commands.options import (
    DETECTOR_OPTIONS,
    FILE,
    Command,
    connection_options,
    setting,
)

if TYPE_CHECKING:
    from signsight.options import ServerOptions
    from signsight_bench.plan import Plan

_PARTS = ("model", "detector", "served", "wire", "cameras")
_SIZES = ("720p", "1080p", "4k")
_ACCESS_OPTIONS = ("tls", "tls_ca", "tls_cert", "tls_key", "token_file")
_OUTPUT = click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path)
_CAMERAS = click.IntRange(1, 512)


class _List(click.ParamType):  # type: ignore[type-arg]
    """Values with commas between them."""

    name = "list"

    def __init__(self, item: click.ParamType) -> None:  # type: ignore[type-arg]
        self._item = item

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[Any, ...]:
        items = (self._item.convert(text.strip(), param, ctx) for text in value.split(","))
        return tuple(dict.fromkeys(items))


def _not_nan(_context: object, _option: object, value: float) -> float:
    if math.isnan(value):
        raise click.BadParameter("it is not a number")
    return value


def _number(
    name: str, least: float, most: float, default: float, help: str
) -> Callable[[Command], Command]:
    kind = click.FloatRange(least, most)
    return click.option(name, type=kind, default=default, callback=_not_nan, help=help)


@click.command()
@click.argument("inputs", nargs=-1, type=click.Path(exists=True, path_type=Path))
@connection_options
@setting("--workers", type=click.IntRange(1), help="Inference threads. [default: by device]")
@click.option(
    "--only",
    "parts",
    type=_List(click.Choice(_PARTS)),
    default=",".join(_PARTS),
    metavar="PART,...",
    help="What to measure.",
)
@click.option(
    "--size",
    "sizes",
    type=_List(click.Choice(_SIZES, case_sensitive=False)),
    default=",".join(_SIZES),
    metavar="SIZE,...",
    help="Frame sizes. Video, peers and a device's other runtimes get only the first.",
)
@click.option(
    "--batch",
    "batches",
    type=_List(click.IntRange(1, 64)),
    metavar="N,...",
    help="Batch sizes, for the server too. [default: 1 and the device's largest]",
)
@click.option("--full", is_flag=True, help="Measure everything on every runtime and precision.")
@_number("--seconds", 0.1, 3600, 1.5, "For each measurement.")
@click.option(
    "--cameras",
    type=_List(_CAMERAS),
    metavar="N,...",
    help="Numbers of cameras to try. [default: search for the most that are held]",
)
@click.option("--max-cameras", type=_CAMERAS, default=256, help="Where the search stops.")
@_number("--camera-fps", 1, 240, 30, "Each camera's frames a second.")
@_number("--budget-ms", 0.1, 60_000, 50, "The p99 latency within which cameras are held.")
@click.option("--peers", is_flag=True, help="Also time YOLOv5n and YOLO26n, on the same frames.")
@click.option("--json", "json_file", type=_OUTPUT, metavar="FILE|-", help="Store the figures.")
@click.option("--html", type=_OUTPUT, metavar="FILE|-", help="Write a page with plots.")
@click.option("--compare", type=FILE, metavar="OLD.json", help="Show what has changed.")
@_number("--tolerance", 0, 1000, 10, "The change, in percent, that --compare overlooks.")
@click.option("--read", type=FILE, metavar="RUN.json", help="Show a stored run. Measure nothing.")
def bench(
    json_file: Path | None,
    html: Path | None,
    compare: Path | None,
    tolerance: float,
    read: Path | None,
    **options: Any,
) -> None:
    """Measure speed, latency, memory and the most cameras that this machine carries.

    Frames come from the pictures, videos and folders in INPUTS, or else are drawn.
    """
    from signsight_bench import comparison, page, terminal
    from signsight_bench.report import read_report

    outputs = [path for path in (json_file, html) if path]
    _check_outputs(outputs, [*options["inputs"], *filter(None, [read, compare])])
    old = read_report(compare) if compare else None
    if read:
        _refuse(list(options), "--read measures nothing")
        report = read_report(read)
    else:
        from signsight_bench.run import measure

        report = measure(_plan(options))
    changes = comparison.compare(old, report, tolerance / 100) if old else None
    if json_file and report.measurements:
        _write(json_file, report.to_json())
    if html and report.measurements:
        _write(html, page.render(report, changes).encode())
    terminal.print_report(terminal.plain_console(stderr=Path("-") in outputs), report, changes)
    if report.problems:
        raise click.ClickException("\n".join(report.problems))


# A benchmark neither thins its frames nor outwaits a lost server.
bench.params = [p for p in bench.params if p.name not in ("max_fps", "max_bitrate", "reconnect")]


def _plan(options: dict[str, Any]) -> "Plan":
    from signsight.connection import credentials
    from signsight_bench.load import Access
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


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Now, so that no run is lost for want of a place to write it."""
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in taken:
            raise click.UsageError(f"{path} is named twice, and would be overwritten")
        if path != Path("-") and not path.exists() and not _is_writable_folder(path.parent):
            raise click.UsageError(f"{path.parent} is not a folder that can be written to")
        taken.add(path.resolve())


def _is_writable_folder(path: Path) -> bool:
    return path.is_dir() and os.access(path, os.W_OK)


def _write(path: Path, content: bytes) -> None:
    with click.open_file(path, "wb") as file:
        file.write(content)
