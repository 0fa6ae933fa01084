"""One job: footage goes to a server, its results to a tracker, and the signs to the outputs."""

import logging
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from signsight_client.connection.client import Client
from signsight_client.connection.lanes import MOST_LANES, stream_in_lanes
from signsight_client.footage import Footage
from signsight_client.options import JobOptions
from signsight_client.outputs.output import Output, Totals
from signsight_client.outputs.requested import RequestedOutputs
from signsight_core.cores import usable_cores
from signsight_core.errors import FrameError
from signsight_core.frames import FrameResult
from signsight_core.selection import sign_names
from signsight_core.text import printable
from signsight_drives.events import SignEvent
from signsight_drives.watcher import SignWatcher, Update

if TYPE_CHECKING:
    from signsight_core.media.shared_frames import SharedFrames

log = logging.getLogger(__name__)


class Job:
    def __init__(self, footage: Footage, options: JobOptions) -> None:
        """Refuses outputs that clash or have no place now, before a server is started."""
        options = options | JobOptions(signs=sign_names(options.get("signs") or ()))  # read twice
        self.requested = RequestedOutputs(options, footage.sources, footage.files)
        self.footage = replace(
            footage, sources=self.requested.to_read(footage.sources, footage.clips)
        )
        self._options = options
        self.totals = Totals(is_live=footage.is_live)
        self.shared_frames = _shared_frames() if self.requested.overlays else None
        """For a server in this process to fill."""
        self._outputs: list[Output] = []
        self._crowded: set[str] = set()

    def run(
        self,
        client: Client,
        *,
        is_remote: bool,
        outputs: Sequence[Output] = (),
        crops: bool = False,
        guard: Callable[[Iterator[FrameResult]], Iterable[FrameResult]] = iter,
    ) -> Generator[Update, None, None]:
        """Yields each frame's update once it is written, to the requested outputs and `outputs`.

        However it ends, the signs still in view are recorded and every file is left whole.
        `guard` wraps the wait for results, where it is safe to raise KeyboardInterrupt.
        """
        options, footage, model = self._options, self.footage, client.describe()
        watcher = SignWatcher(
            model,
            min_score=options.get("min_score"),
            signs=options.get("signs") or (),
            clips=footage.clips,
            country=options.get("country") or None,
        )
        with ExitStack() as stack:
            for output in (*self.requested.open(model), *outputs):
                stack.callback(output.close, self.totals)
                self._outputs.append(output)
            for problem in footage.problems:
                self._report(problem)
            stop = threading.Event()
            frames = footage.frames(options, stop, is_remote=is_remote)
            crops = crops or self.requested.need_crops
            stream = partial(client.stream, live=footage.is_live, crops=crops, **watcher.wanted)
            # A shared server's streams are not ours to take, and a GPU opens decoders slowly.
            lanes = 1 if is_remote or model.device != "cpu" else self._lanes()
            results = stream_in_lanes(stream, frames, lanes) if lanes > 1 else stream(frames)
            stack.enter_context(closing(results))
            stack.callback(stop.set)  # first, since closing waits for the source
            yield from self._watch(guard(results), watcher)

    def _lanes(self) -> int:
        """An overlay takes the server's frames as they are decoded, so those must be in order."""
        can_read_ahead = self.footage.is_stored and not self.shared_frames
        return min(usable_cores(), MOST_LANES) if can_read_ahead else 1

    def _watch(self, results: Iterable[FrameResult], watcher: SignWatcher) -> Iterator[Update]:
        """A file's updates come one frame late, so that the last can carry the last signs."""
        failure: BaseException | None = None
        last, is_held = None, False
        try:
            for result in results:
                held, last = last if is_held else None, watcher.update(self._completed(result))
                self._write(last)
                is_held = not self.totals.is_live
                if due := (held if is_held else last):
                    yield due
        except GeneratorExit:  # the caller has left its loop
            self.totals.was_interrupted = True
            raise
        except (KeyboardInterrupt, SystemExit) as error:
            self.totals.was_interrupted, failure = True, error
        except Exception as error:
            self.totals.failure, failure = str(error), error
        finally:
            self.totals.health.finish()
            in_view = tuple(watcher.finish())
            self._record(in_view)
        if last and is_held:
            yield replace(last, events=last.events + in_view)
        elif last and in_view:
            yield replace(last, result=FrameResult(last.result.frame, skipped=True), events=in_view)
        if failure:
            raise failure

    def _completed(self, result: FrameResult) -> FrameResult:
        if self.shared_frames:
            result = self.shared_frames.with_pixels(result)
        return self.footage.timed(result)

    def _write(self, update: Update) -> None:
        result, frame = update.result, update.result.frame
        if result.error:
            place = f", frame {frame.number}" if frame.number else ""
            self._report(f"{frame.source}{place}: {result.error}")
            for output in self._outputs:
                output.failed_frame(update)
        elif result.skipped:
            self.totals.skipped += 1
        else:
            self.totals.examined += 1
        self.totals.health.add(update)
        if result.truncated:
            self._note_crowd(result)
        self._record(update.events)
        for output in () if result.error or result.skipped else self._outputs:
            try:
                output.frame(update)
            except FrameError as error:
                self._report(f"{frame.source}: {error}")

    def _record(self, events: Iterable[SignEvent]) -> None:
        for event in events:
            if event.state == "passed":
                self.totals.signs[event.label] += 1
                for output in self._outputs:
                    output.sign(event)

    def _report(self, problem: str) -> None:
        self.totals.problems += 1
        for output in self._outputs:
            output.problem(problem)

    def _note_crowd(self, result: FrameResult) -> None:
        self.totals.truncated += 1
        if (source := result.frame.source) not in self._crowded:
            self._crowded.add(source)
            log.warning(
                "%s: a frame may hold more signs than the model can return, so some may be missing",
                printable(source),
            )


def _shared_frames() -> "SharedFrames":
    from signsight_core.media.shared_frames import SharedFrames  # photos need no FFmpeg

    return SharedFrames()
