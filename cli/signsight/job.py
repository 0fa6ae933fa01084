"""What `detect` and `demo` share: a progress bar, a clean stop and a closing summary."""

import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from signsight_client.outputs.output import Output
from signsight_core.frames import FrameResult
from signsight_drives.events import SignEvent
from signsight_drives.watcher import SignWatcher


@dataclass
class Totals:
    examined: int = 0
    skipped: int = 0
    problems: int = 0
    was_interrupted: bool = False
    signs: Counter[str] = field(default_factory=Counter)


def run_job(
    results: Iterable[FrameResult],
    watcher: SignWatcher,
    outputs: Sequence[Output],
    count_frames: Callable[[], int | None],
    problems: Sequence[str] = (),
) -> Totals:
    """Writes every result and sign, and closes the outputs. `problems` were met beforehand."""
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
    totals = Totals()

    def report(problem: str) -> None:
        totals.problems += 1
        console.print(problem, style="red")

    def record(events: Iterable[SignEvent]) -> None:
        for event in events:
            if event.state == "passed":
                totals.signs[event.label] += 1
                for output in outputs:
                    output.sign(event)

    def take(result: FrameResult) -> None:
        update = watcher.update(result)
        record(update.events)
        if result.error:
            place = f", frame {result.frame.number}" if result.frame.number else ""
            report(f"{result.frame.source}{place}: {result.error}")
        elif result.skipped:
            totals.skipped += 1
        else:
            totals.examined += 1
            for output in outputs:
                output.frame(update)

    for problem in problems:
        report(problem)
    started = time.perf_counter()
    with progress, _StopSignals().installed() as stop, ExitStack() as stack:
        for output in outputs:
            stack.enter_context(closing(output))
        task = progress.add_task("Detecting", total=None if progress.disable else count_frames())
        try:
            for result in stop.between(results):
                progress.advance(task)
                take(result)
        finally:
            record(watcher.finish())
    totals.was_interrupted = stop.has_come
    _summarise(console, totals, time.perf_counter() - started)
    return totals


class _StopSignals:
    """Ctrl-C and SIGTERM end a job between two results, so that no output is left half written."""

    def __init__(self) -> None:
        self.has_come = self._is_waiting = False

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
            self._is_waiting = True
            for result in results:
                self._is_waiting = False
                yield result
                self._is_waiting = True
                if self.has_come:
                    return
        except KeyboardInterrupt:
            self.has_come = True
        finally:
            self._is_waiting = False

    def _stop(self, *_: object) -> None:
        is_second, self.has_come = self.has_come, True
        if self._is_waiting or is_second:
            raise KeyboardInterrupt


def _summarise(console: Console, totals: Totals, seconds: float) -> None:
    notes = [
        f"Examined {_counted(totals.examined, 'frame')} in {seconds:.1f} s "
        f"({totals.examined / seconds:.0f} frames/s)",
        f"skipped {totals.skipped} to keep up" if totals.skipped else "",
        f"{_counted(totals.problems, 'problem')}, named above" if totals.problems else "",
        "interrupted" if totals.was_interrupted else "",
    ]
    console.print("; ".join(filter(None, notes)))
    listed = ", ".join(f"{label} {count}" for label, count in totals.signs.most_common())
    console.print(f"Signs: {listed}" if listed else "No signs found")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
