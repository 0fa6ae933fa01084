"""`signsight detect`."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from signsight.commands.options import PATH, connection_options, inputs_argument


@click.command()
@inputs_argument
@connection_options
@click.option("--min-score", type=click.FloatRange(0, 1), help="[default: the model's own]")
@click.option("--signs", default="", metavar="all|LABEL,...", help="[default: the model's own]")
@click.option("--jsonl", metavar="FILE|-", help="Write one line of JSON for each frame.")
@click.option("--overlay", type=PATH, help="Draw the boxes: a file, or a folder for many inputs.")
def detect(
    inputs: tuple[Path, ...],
    min_score: float | None,
    signs: str,
    jsonl: str | None,
    overlay: Path | None,
    **connection: Any,
) -> None:
    """Find the signs in pictures, videos and folders of them.

    Without --jsonl or --overlay, lists the signs in each input.
    """
    from signsight.connection import connect, examine
    from signsight.job import Output, run_job
    from signsight.listing import Listing
    from signsight_client.jsonl import JsonLinesWriter
    from signsight_client.sources import find_sources
    from signsight_models.errors import SettingError

    context = click.get_current_context()
    sources = find_sources(inputs, ignore=overlay)
    try:
        plan = {}
        if overlay:
            from signsight_client.overlay import OverlayWriter, plan_overlays

            plan = plan_overlays(sources, overlay)
        lines = [Path(jsonl)] if jsonl and jsonl != "-" else []
        _refuse_to_overwrite((source.path for source in sources), [*plan.values(), *lines])
        with ExitStack() as stack:
            client = stack.enter_context(connect(connection))
            # Tried before any output is opened, so that a typing slip empties no file.
            list(client.stream([], min_score=min_score, signs=signs))
            outputs: list[Output] = []
            if jsonl:
                outputs.append(JsonLinesWriter(stack.enter_context(click.open_file(jsonl, "w"))))
            if overlay:
                outputs.append(stack.enter_context(closing(OverlayWriter(plan))))
            if not outputs:
                outputs.append(stack.enter_context(closing(Listing())))
            results = examine(client, sources, connection, min_score=min_score, signs=signs)
            stack.enter_context(closing(results))
            problems = run_job(results, outputs, lambda: sum(s.count_frames() for s in sources))
    except SettingError as error:
        raise click.UsageError(str(error)) from error
    context.exit(1 if problems else 0)


def _refuse_to_overwrite(inputs: Iterable[Path], outputs: list[Path]) -> None:
    """Compares files and not names, which links and case-blind file systems defeat."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    if len({path.resolve() for path in outputs}) < len(outputs):
        raise click.UsageError("--jsonl and --overlay would both write the same file")
    existing = {identity(path): path for path in outputs if path.is_file()}
    for path in inputs if existing else ():
        if path.is_file() and (output := existing.get(identity(path))):
            raise click.UsageError(f"writing {output} would overwrite the input {path}")
