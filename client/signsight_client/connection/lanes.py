"""Examines several stretches of a video file at once, each on a stream of its own.

A stream's packets are decoded one after another, so one stream leaves most cores idle. Video is
cut only where that changes no pixel, and the results come in the order that one stream gives.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, groupby
from queue import SimpleQueue
from typing import TypeAlias

from signsight_client.connection.pending import Showing
from signsight_core.exiting import end_if_exiting
from signsight_core.frames import Frame, FrameResult
from signsight_core.media.packets import Packet, Track
from signsight_core.media.parameter_sets import EntryFinder

Results: TypeAlias = Generator[FrameResult, None, None]
Stream: TypeAlias = Callable[[Iterable[Frame]], Results]

MOST_LANES = 8
LEAST_FRAMES = 60
"""In a stretch, so that opening its stream and its decoder costs little beside it."""
_MOST_FRAMES, _MOST_BYTES = 1000, 32 * 2**20  # that a lane is given ahead


def stream_in_lanes(stream: Stream, frames: Iterable[Frame], lanes: int) -> Results:
    """As `stream(frames)`. It reads seconds ahead, so `frames` must not be live."""
    showing: Showing | None = None
    with closing(_side_by_side(stream, frames, lanes)) as results:
        for result in results:
            frame = result.frame
            if not isinstance(frame.picture, Packet):
                showing = None
                yield result
                continue
            # A packet may give no picture, so a stretch cannot know its own frames' numbers.
            if showing is None or showing.track is not frame.picture.track:
                showing = Showing(frame.picture.track, frame.number, frame.number)
            yield replace(result, frame=showing.place(frame))


def _side_by_side(stream: Stream, frames: Iterable[Frame], lanes: int) -> Results:
    running: deque[_Lane] = deque()
    try:
        for _, numbered in groupby(_in_stretches(frames), key=lambda pair: pair[0]):
            stretch = (frame for _, frame in numbered)
            ahead, is_whole = _read_ahead(stretch)
            while running and (len(running) == lanes or not is_whole):
                yield from running[0].results()
                running.popleft()
            if is_whole:
                running.append(_Lane(stream(ahead)))
            else:
                yield from stream(chain(ahead, stretch))
        for lane in running:
            yield from lane.results()
    finally:
        for lane in running:
            lane.stop()


def _in_stretches(frames: Iterable[Frame]) -> Iterator[tuple[int, Frame]]:
    """Each frame with the number of its stretch."""
    stretch = length = 0
    track: Track | None = None
    for frame in frames:
        if isinstance(packet := frame.picture, Packet):
            if is_new := packet.track is not track:
                track, entries = packet.track, EntryFinder(packet.track.format)
            is_entry = entries.is_entry(packet.group[packet.index][0]) and packet.is_key
            if is_new or (is_entry and length >= LEAST_FRAMES):
                stretch, length = stretch + 1, 0
                if not is_new:
                    frame = replace(frame, picture=replace(packet, before=None))
        length += 1
        yield stretch, frame


def _read_ahead(stretch: Iterator[Frame]) -> tuple[list[Frame], bool]:
    """Its first frames, and whether those are all of it."""
    ahead, size = [], 0
    for frame in stretch:
        ahead.append(frame)
        if not isinstance(packet := frame.picture, Packet):
            return ahead, False
        size += len(packet.group[packet.index][0])
        if len(ahead) == _MOST_FRAMES or size > _MOST_BYTES:
            return ahead, False
    return ahead, True


class _Lane:
    """Keeps a stream's results until those of the earlier stretches have been taken."""

    def __init__(self, results: Results) -> None:
        end_if_exiting()
        self._kept: SimpleQueue[FrameResult | BaseException | None] = SimpleQueue()
        self._is_stopping = False
        self._thread = threading.Thread(
            target=self._run, args=(results,), name="signsight-lane", daemon=True
        )
        self._thread.start()

    def results(self) -> Iterator[FrameResult]:
        while (result := self._kept.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result

    def stop(self) -> None:
        self._is_stopping = True
        self._thread.join()

    def _run(self, results: Results) -> None:
        try:
            with closing(results):
                for result in results:
                    if self._is_stopping:
                        return
                    self._kept.put(result)
        except BaseException as error:
            self._kept.put(error)
        self._kept.put(None)
