"""Runs a job in a terminal: a progress bar, a clean stop and a closing summary."""

import signal
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from signsight.connection import connect
from signsight.options import ServerOptions
from signsight_client.outputs.output import Output, Totals
from signsight_client.pipeline import Job
from signsight_core.frames import FrameResult
from signsight_core.text import counted, printable


def run_in_terminal(job: Job, options: ServerOptions, outputs: Sequence[Output]) -> int:
    """Returns the exit status."""
    # File names are printed as they are, never as rich's markup.
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )
    with (
        connect(options, job.shared_frames) as client,
        progress,
        _StopSignals().installed() as stop,
    ):
        total = None if progress.disable else job.footage.count_frames()
        task, started = progress.add_task("Detecting", total=total), time.perf_counter()
        last_frame = None  # the rate leaves out what follows, such as a wait for --send
        with suppress(_Stopped):
            for _ in job.run(
                client,
                is_remote=bool(options.get("server")),
                outputs=[*outputs, _Problems(console)],
                guard=stop.between,
            ):
                progress.advance(task)
                last_frame = time.perf_counter()
        seconds = (last_frame or time.perf_counter()) - started
    _summarise(console, job.totals, seconds)
    return 1 if job.totals.problems or job.totals.was_cut_short else 0


class _Problems(Output):
    def __init__(self, console: Console) -> None:
        self._console = console

    def problem(self, text: str) -> None:
        self._console.print(printable(text), style="red")


class _Stopped(KeyboardInterrupt):
    """An interruption between two results."""


class _StopSignals:
    """Ctrl-C and SIGTERM end a job between two results, so that no output is left half written."""

    def __init__(self) -> None:
        self._has_come = self._is_waiting = self._has_begun = False

    @contextmanager
    def installed(self) -> Iterator["_StopSignals"]:
        kinds = [signal.SIGINT, signal.SIGTERM]
        # A closed terminal too, except under `nohup`.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            kinds.append(signal.SIGHUP)
        before = {kind: signal.signal(kind, self._stop) for kind in kinds}
        try:
            yield self
        finally:
            for kind, handler in before.items():
                signal.signal(kind, handler)

    def between(self, results: Iterable[FrameResult]) -> Iterator[FrameResult]:
        try:
            self._is_waiting = self._has_begun = True
            for result in results:
                self._is_waiting = False
                yield result
                self._is_waiting = True
                if self._has_come:
                    raise _Stopped
        finally:
            self._is_waiting = False

    def _stop(self, *_: object) -> None:
        is_second, self._has_come = self._has_come, True
        if self._is_waiting:
            raise _Stopped
        if is_second or not self._has_begun:
            raise KeyboardInterrupt


def _summarise(console: Console, totals: Totals, seconds: float) -> None:
    notes = [
        f"Examined {counted(totals.examined, 'frame')} in {seconds:.1f} s "
        f"({totals.examined / seconds:.0f} frames/s)",
        f"skipped {totals.skipped} to keep up" if totals.skipped else "",
        f"{totals.truncated} with more signs than the model can return" if totals.truncated else "",
        f"{counted(totals.problems, 'problem')}, named above" if totals.problems else "",
        "interrupted" if totals.was_interrupted else "",
    ]
    console.print("; ".join(filter(None, notes)))
    for line in totals.health.lines():
        console.print(printable(line))
    listed = ", ".join(f"{label} {count}" for label, count in totals.signs.most_common())
    if totals.examined:
        console.print(printable(f"Signs: {listed}") if listed else "No signs found")
