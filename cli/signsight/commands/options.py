"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_BY_DEVICE = "[default: the best for the device]"

DETECTOR_OPTIONS = ("model", "device", "runtime", "precision", "detail")

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


class Number(click.FloatRange):
    """click's own lets "nan" through."""

    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        number = super().convert(value, param, ctx)
        return number if number == number else self.fail("it is not a number", param, ctx)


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
    option, command = click.option, detector_options(command)
    for add in (
        option(
            "--max-bitrate",
            type=click.IntRange(16, 10**6),
            metavar="KBIT/S",
            help="Compress video again, to fit a thin link.",
        ),
        option(
            "--max-fps",
            type=Number(0, min_open=True),
            help="Examine at most this many frames of each second of video.",
        ),
        option(
            "--reconnect",
            type=Number(0),
            default=60,
            metavar="SECONDS|inf",
            help="How long to wait for a server that is lost.",
        ),
        option("--tls-key", type=FILE, help="Its key."),
        option("--tls-cert", type=FILE, help="This client's certificate, for mutual TLS."),
        option("--tls-ca", type=FILE, help="The authority that signed the server's certificate."),
        option(
            "--tls/--no-tls",
            default=None,
            help="[default: with a certificate, or a token that leaves this machine]",
        ),
        setting(
            "--token-file", type=FILE, help="Holds the server's token. Or set SIGNSIGHT_TOKEN."
        ),
        option("--server", metavar="HOST:PORT", help="[default: a private one, for this run]"),
    ):
        command = add(command)
    return command


def read_tokens(file: Path | None) -> tuple[str, ...]:
    """Never from an argument, which every user of the machine can see."""
    if file is None:
        return tuple(os.environ.get("SIGNSIGHT_TOKEN", "").split())
    tokens = tuple(file.read_text("utf-8-sig", "replace").split())
    if not tokens or not all(token.isascii() and token.isprintable() for token in tokens):
        raise click.UsageError(f"{file} must hold tokens in ASCII, one a line")
    return tokens


def _as_inputs(_context: object, _option: object, texts: tuple[str, ...]) -> tuple[Path | str, ...]:
    """A URL stays text, since a path would spoil it. So does a number that names no file."""
    return tuple(
        text if "://" in text or (text.isdecimal() and not Path(text).exists()) else Path(text)
        for text in texts
    )


inputs_argument = click.argument("inputs", nargs=-1, required=True, callback=_as_inputs)
