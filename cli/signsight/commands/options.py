"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from signsight_client.options import RANGES
from signsight_core.errors import SettingError

Command = TypeVar("Command", bound=Callable[..., Any])

_BY_DEVICE = "[default: the best for the device]"
_LEAST_KBITS, _MOST_KBITS = map(int, RANGES["max_bitrate"])

DETECTOR_OPTIONS = ("model", "device", "runtime", "precision", "detail")

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Number(click.FloatRange):
    """click's own lets "nan" through."""

    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        number = super().convert(value, param, ctx)
        return number if number == number else self.fail("it is not a number", param, ctx)


class GroupedCommand(click.Command):
    """Its --help lists options under the headings that `option_group` gave them."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                groups.setdefault(getattr(option, "heading", "Options"), []).append(row)
        for heading, rows in groups.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def option_group(heading: str, *options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Adds `options` in this order, under one heading of a `GroupedCommand`'s --help."""

    def add(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
            vars(command.__click_params__[-1])["heading"] = heading
        return command

    return add


def setting(name: str, **details: Any) -> Callable[[Command], Command]:
    """An option that can also be set as a SIGNSIGHT_* variable."""
    variable = "SIGNSIGHT_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_envvar=True, **details)


_detector_options = option_group(
    "Model",
    setting("--model", type=PATH, metavar="DIR", help="A model folder. [default: built in]"),
    setting("--device", default="auto", metavar="auto|cpu|cuda[:N]|tensorrt[:N]"),
    setting(
        "--runtime",
        type=click.Choice(["openvino", "onnxruntime", "torch", "tensorrt"]),
        help=_BY_DEVICE,
    ),
    setting("--precision", type=click.Choice(["int8", "fp16", "float"]), help=_BY_DEVICE),
    setting(
        "--detail",
        type=click.Choice(["normal", "high"]),
        default="normal",
        help="High finds signs half the size, at four times the finder's cost.",
    ),
)

_server_options = option_group(
    "Server",
    click.option("--server", metavar="HOST:PORT", help="[default: a private one, for this run]"),
    setting("--token-file", type=FILE, help="Holds the server's token. Or set SIGNSIGHT_TOKEN."),
    click.option(
        "--tls/--no-tls",
        default=None,
        help="[default: with a certificate, or a token that leaves this machine]",
    ),
    click.option("--tls-ca", type=FILE, help="The authority that signed the server's certificate."),
    click.option("--tls-cert", type=FILE, help="This client's certificate, for mutual TLS."),
    click.option("--tls-key", type=FILE, help="Its key."),
    click.option(
        "--reconnect",
        type=Number(0),
        default=60,
        metavar="SECONDS|inf",
        help="How long to wait for a server that is lost.",
    ),
    click.option(
        "--max-fps",
        type=Number(*RANGES["max_fps"]),
        help="Examine at most this many frames of each second of video.",
    ),
    click.option(
        "--max-bitrate",
        type=click.IntRange(_LEAST_KBITS, _MOST_KBITS),
        metavar="KBIT/S",
        help="Compress video again, to fit a thin link.",
    ),
)


def detector_options(command: Command) -> Command:
    """Adds the options that are `Detector`'s own arguments."""
    return _detector_options(command)


def connection_options(command: Command) -> Command:
    """Adds the options that choose a server, or set up a private one."""
    return _server_options(_detector_options(command))


def read_tokens(file: Path | None) -> tuple[str, ...]:
    """Never from an argument, which every user of the machine can see."""
    if file is None:
        return tuple(os.environ.get("SIGNSIGHT_TOKEN", "").split())
    tokens = tuple(file.read_text("utf-8-sig", "replace").split())
    if not tokens or not all(token.isascii() and token.isprintable() for token in tokens):
        raise SettingError(f"{file} must hold tokens in ASCII, one a line")
    return tokens
