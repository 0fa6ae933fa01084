"""The outputs that a job is asked for: checked before any is touched, then opened."""

import threading
import webbrowser
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import click

from signsight_client.outputs.geojson import GeoJsonWriter
from signsight_client.outputs.jsonl import EventLinesWriter, FrameLinesWriter
from signsight_client.outputs.output import Output

STDOUT = "-"


@dataclass(frozen=True)
class Outputs:
    overlays: dict[str, Path]
    jsonl: str | None = None
    events: str | None = None
    geojson: str | None = None
    report: Path | None = None
    show: bool = False
    unit: str | None = None

    @property
    def need_crops(self) -> bool:
        return bool(self.overlays or self.events or self.report or self.show)

    def refuse_clashes(self, inputs: Iterable[Path]) -> None:
        """Compares files and not names, which links and case-blind file systems defeat."""

        def identity(path: Path) -> tuple[int, int]:
            status = path.stat()
            return status.st_dev, status.st_ino

        texts = [name for name in (self.jsonl, self.events, self.geojson) if name]
        if texts.count(STDOUT) > 1:
            raise click.UsageError("two outputs would both write to stdout")
        files = [Path(name) for name in (*texts, self.report) if name and name != STDOUT]
        for path in files:
            if path.is_dir() or not path.parent.is_dir():
                raise click.UsageError(f"{path} must be a file in a folder that exists")
        written: dict[object, Path] = {}
        for path in (*files, *self.overlays.values()):
            key = identity(path) if path.is_file() else path.resolve()
            if key in written and not path.is_char_device():
                raise click.UsageError(f"two outputs would both write {path}")
            written[key] = path
        for path in inputs if written else ():
            if path.is_file() and (output := written.get(identity(path))):
                raise click.UsageError(f"writing {output} would overwrite the input {path}")

    def open(self, stack: ExitStack, model_name: str) -> list[Output]:
        """`stack` closes their files. Drawing and pages are imported only if asked for."""
        outputs: list[Output] = []

        def text(name: str) -> IO[str]:
            return stack.enter_context(click.open_file(name, "w"))

        if self.jsonl:
            outputs.append(FrameLinesWriter(text(self.jsonl)))
        if self.events:
            outputs.append(EventLinesWriter(text(self.events)))
        if self.geojson:
            outputs.append(GeoJsonWriter(text(self.geojson), self.unit))
        if self.report:
            from signsight_client.outputs.report import ReportWriter

            outputs.append(ReportWriter(self.report, self.unit, model_name))
        if self.overlays:
            from signsight_client.outputs.overlay import OverlayWriter

            outputs.append(OverlayWriter(self.overlays, self.unit))
        if self.show:
            from signsight_client.outputs.live_view import LiveView

            outputs.append(view := LiveView(self.unit))
            click.echo(f"Showing at {view.url}", err=True)
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=(view.url,), daemon=True).start()
        return outputs
