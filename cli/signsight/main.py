"""The `signsight` command. Each subcommand imports what it needs only when it runs."""

import os
from typing import Any

import click

from signsight import logs
from signsight.commands import bench, check, demo, detect, doctor, evaluate, export, serve, train
from signsight_core import VERSION
from signsight_core.errors import SignSightError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as under `| head`; click ends quietly on it
            raise
        except (SignSightError, OSError) as error:
            raise click.ClickException(str(error)) from error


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
    check.check,
    train.train,
    evaluate.evaluate,
    export.export,
    bench.bench,
    doctor.doctor,
    serve.health,
):
    main.add_command(command)
