"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_BY_DEVICE = "[default: the best for the device]"

PATH = click.Path(path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def setting(name: str, **details: Any) -> Callable[[Command], Command]:
    """An option that can also be set as a SIGNSIGHT_* variable."""
    variable = "SIGNSIGHT_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_envvar=True, **details)


def detector_options(command: Command) -> Command:
    """Adds the options that are `Detector`'s own arguments."""
    for option in (
        setting(
            "--detail",
            type=click.Choice(["normal", "high"]),
            default="normal",
            help="High finds signs half the size, at four times the finder's cost.",
        ),
        setting("--precision", type=click.Choice(["int8", "fp16", "float"]), help=_BY_DEVICE),
        setting(
            "--runtime",
            type=click.Choice(["openvino", "onnxruntime", "torch", "tensorrt"]),
            help=_BY_DEVICE,
        ),
        setting("--device", default="auto", metavar="auto|cpu|cuda[:N]|tensorrt[:N]"),
        setting("--model", type=PATH, metavar="DIR", help="A model folder. [default: built in]"),
    ):
        command = option(command)
    return command


def connection_options(command: Command) -> Command:
    """Adds the options that `signsight.connection` reads."""
    server = click.option(
        "--server", metavar="HOST:PORT", help="[default: a private one, for this run]"
    )
    return server(detector_options(command))


inputs_argument = click.argument("inputs", nargs=-1, required=True, type=PATH)
