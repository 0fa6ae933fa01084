"""From footage to signs in one call, with no server to start."""

import atexit
import logging
import os
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TypeAlias, Unpack
from weakref import WeakSet

from signsight.commands.options import DETECTOR_OPTIONS
from signsight.connection import connect
from signsight.options import Options
from signsight_client.footage import open_footage
from signsight_client.outputs.output import Output
from signsight_client.pipeline import Job
from signsight_client.sources.inputs import Input
from signsight_core.errors import FrameError, SettingError
from signsight_core.exiting import end_if_exiting, stop_threads
from signsight_core.text import printable
from signsight_drives.events import SignEvent
from signsight_drives.watcher import Update

OnProblem: TypeAlias = Callable[[str], object]

_CLOSING_SECONDS = 10
_POLL_SECONDS = 0.01

log = logging.getLogger(__name__)
_jobs: WeakSet[Generator[Update, None, None]] = WeakSet()


def find_signs(
    *inputs: Input | Iterable[Input],
    on_problem: OnProblem | None = None,
    **options: Unpack[Options],
) -> Generator[SignEvent, None, None]:
    """Each physical sign in pictures, videos, folders, a URL or a camera, once it is passed.

    `options` are those of `signsight detect`, such as `gps="drive.gpx"` or `min_score=0.7`.
    An input that cannot be read is logged, or passed to `on_problem`, and the others go on.
    If no frame at all can be read, it raises FrameError.
    """
    with closing(watch_frames(*inputs, on_problem=on_problem, **options)) as updates:
        for update in updates:
            yield from (event for event in update.events if event.state == "passed")


def watch_frames(
    *inputs: Input | Iterable[Input],
    on_problem: OnProblem | None = None,
    **options: Unpack[Options],
) -> Generator[Update, None, None]:
    """As `find_signs`, frame by frame: each one's boxes, its events and the limit in force."""
    _check_names(options)
    updates = _run(_flattened(inputs), options, _Problems(on_problem))
    _jobs.add(updates)
    return updates


@atexit.register
def _end_jobs() -> None:
    """A job that was left unfinished must stop its threads before the interpreter does."""
    stop_threads()
    deadline = time.monotonic() + _CLOSING_SECONDS
    for updates in list(_jobs):
        while not _has_closed(updates) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)


def _has_closed(updates: Generator[Update, None, None]) -> bool:
    try:
        updates.close()
    except ValueError:  # a daemon thread is inside it, and leaves now that its source has stopped
        return False
    return True


def _run(
    inputs: list[Input], options: Options, problems: "_Problems"
) -> Generator[Update, None, None]:
    end_if_exiting()
    with open_footage(inputs, options, place=True) as footage:
        job, is_remote = Job(footage, options), bool(options.get("server"))
        with connect(options, job.shared_frames) as client:
            yield from job.run(client, is_remote=is_remote, outputs=[problems], crops=True)
    if problems.first and not job.totals.examined:
        raise FrameError(printable(problems.first))


class _Problems(Output):
    def __init__(self, handler: OnProblem | None) -> None:
        self._handler = handler
        self.first: str | None = None

    def problem(self, text: str) -> None:
        self.first = self.first or text
        if self._handler:
            self._handler(text)
        else:
            log.warning("%s", printable(text))


def _check_names(options: Options) -> None:
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    if options.get("server") and (given := [n for n in DETECTOR_OPTIONS if options.get(n)]):
        raise SettingError(f"{given[0]} is the server's choice: give it to `signsight serve`")


def _flattened(inputs: Iterable[Input | Iterable[Input]]) -> list[Input]:
    flat: list[Input] = []
    for given in inputs:
        # Bytes and arrays are iterable too, and their numbers would be taken for cameras.
        if isinstance(given, bytes | bytearray) or hasattr(given, "shape"):
            raise TypeError("inputs are paths, URLs or a camera's index: for pixels, use Detector")
        flat += [given] if isinstance(given, str | os.PathLike | int) else _flattened(given)
    return flat
