"""The `signsight` command. Each subcommand imports what it needs only when it runs."""

import os
from typing import Any

import click

from signsight import logs
from signsight.commands import (
    bench,
    check,
    demo,
    detect,
    doctor,
    evaluate,
    export,
    inventory,
    review,
    send,
    serve,
    signs,
    train,
)
from signsight_core import VERSION
from signsight_core.errors import SettingError, SignSightError
from signsight_core.text import printable


class _Commands(click.Group):
    """Bad settings exit with 2, and other failures with 1, in every command."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as under `| head`; click ends quietly on it
            raise
        except click.ClickException as error:
            vars(error)["message"] = printable(error.message, keep_lines=True)
            raise
        except (SignSightError, OSError) as error:
            kind = click.UsageError if isinstance(error, SettingError) else click.ClickException
            raise kind(printable(error, keep_lines=True)) from error


@click.group(cls=_Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(VERSION)
def main() -> None:
    """Real-time traffic-sign detection. Start with `signsight demo`."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own log repeats our errors, less clearly
    logs.to_stderr()


for command in (
    demo.demo,
    serve.serve,
    detect.detect,
    review.review,
    inventory.inventory,
    send.send,
    signs.signs,
    check.check,
    train.train,
    evaluate.evaluate,
    export.export,
    bench.bench,
    doctor.doctor,
    serve.health,
):
    main.add_command(command)
