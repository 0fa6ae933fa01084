"""What `detect` and `demo` share: a progress bar, outputs and a closing summary."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from signsight_client.frames import FrameResult


class Output(Protocol):
    def write(self, result: FrameResult) -> None: ...


def run_job(
    results: Iterable[FrameResult], outputs: Sequence[Output], count_frames: Callable[[], int]
) -> int:
    """Write every result, and report each problem. Returns how many problems there were."""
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
    boxes: Counter[str] = Counter()
    examined = problems = 0
    started = time.perf_counter()
    with progress:
        task = progress.add_task("Detecting", total=None if progress.disable else count_frames())
        for result in results:
            progress.advance(task)
            if result.error:
                problems += 1
                place = f", frame {result.frame.number}" if result.frame.number else ""
                console.print(f"{result.frame.source}{place}: {result.error}", style="red")
                continue
            examined += 1
            boxes.update(detection.label for detection in result.detections)
            for output in outputs:
                output.write(result)
    elapsed = time.perf_counter() - started
    trouble = f"; {_counted(problems, 'problem')}, named above" if problems else ""
    console.print(
        f"Examined {_counted(examined, 'frame')} in {elapsed:.1f} s "
        f"({examined / elapsed:.0f} frames/s){trouble}"
    )
    listed = ", ".join(f"{label} {count}" for label, count in boxes.most_common())
    console.print(f"Boxes: {listed}" if boxes else "No signs found")
    return problems


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
