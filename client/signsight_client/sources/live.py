"""Cameras and stream URLs: read without pause, thinned when nobody keeps up, and reopened."""

import logging
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import TypeAlias

import av
import cv2
import numpy as np

from signsight_client.sources import addresses
from signsight_client.sources.containers import cause_of, open_video
from signsight_client.sources.video import pictures
from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.exiting import stopped_at_exit
from signsight_core.frames import Frame
from signsight_core.media.packets import Packet

log = logging.getLogger(__name__)

_Pictures: TypeAlias = Generator[tuple[Pixels | Packet | FrameError, float], None, None]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_STALE_SECONDS = 1.0
_MOST_WAITING = 256
_POLL_SECONDS = 0.1
_HALTING_SECONDS = 2


def read_live(
    place: str | int, *, packets: bool = False, stop: threading.Event | None = None
) -> Iterator[Frame]:
    """The frames of an RTSP or HTTP URL, or of the camera with that index, until `stop` is set.

    A source that cannot be opened is one frame whose `picture` is the error. One that is lost later
    is tried for ever. Frames that the reader is too slow for leave gaps in `Frame.number`.
    `packets` is as for `read_video`.
    """
    backlog, done = _Backlog(), threading.Event()

    def fill() -> None:
        try:
            for frame in _Reopening(place, packets).frames(done):
                backlog.put(frame)
        finally:
            done.set()

    def halt() -> None:
        done.set()
        if reader.is_alive():
            reader.join(_HALTING_SECONDS)

    reader = threading.Thread(target=fill, name="signsight-live", daemon=True)
    with stopped_at_exit(halt):
        reader.start()
        try:
            while not (stop and stop.is_set()):
                was_done = done.is_set()
                if frame := backlog.take():
                    yield frame
                elif was_done:
                    return
        finally:
            halt()
            if backlog.dropped:
                name = addresses.source_name(place)
                log.warning("%s: %d frames came too fast to be sent", name, backlog.dropped)


class _Backlog:
    """Of decoded frames it keeps the newest. Packets need each other, so they go in runs."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[tuple[Frame, float]] = deque()
        self._wants_key = False
        self.dropped = 0

    def put(self, frame: Frame) -> None:
        now, picture = time.monotonic(), frame.picture
        with self._changed:
            is_stale = len(self._waiting) >= _MOST_WAITING or (
                self._waiting and now - self._waiting[0][1] > _STALE_SECONDS
            )
            if is_stale or isinstance(picture, np.ndarray):
                self.dropped += len(self._waiting)
                self._waiting.clear()
                self._wants_key = True
            if isinstance(picture, Packet):
                if self._wants_key and not picture.is_key:
                    self.dropped += 1
                    return
                self._wants_key = False
            self._waiting.append((frame, now))
            self._changed.notify()

    def take(self) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, _POLL_SECONDS)
            return self._waiting.popleft()[0] if self._waiting else None


class _Reopening:
    def __init__(self, place: str | int, packets: bool) -> None:
        self._place, self._packets, self._name = place, packets, addresses.source_name(place)
        self._number, self._latest = 0, 0.0
        self._began: float | None = None
        self._is_recording = False

    def frames(self, done: threading.Event) -> Iterator[Frame]:
        """Times count from the very first frame, and take in the breaks."""
        pause = 0.0
        while not done.wait(pause):
            before, cause = self._number, "it ended"
            try:
                yield from self._one_connection(done)
                if self._is_recording or done.is_set():
                    return
            except av.error.ExitError:  # how PyAV's timeout shows
                cause = "it does not answer"
            except (av.FFmpegError, OSError) as error:
                cause = cause_of(error, str(self._place))
            except FrameError as error:
                cause = str(error)
            except Exception as error:  # on this thread, it would look like the source's end
                cause = type(error).__name__  # its text may hold the URL
            if self._began is None or self._is_recording:
                problem = FrameError(f"cannot be read: {cause}")
                yield Frame(problem, self._latest, self._name, self._number)
                return
            if self._number > before:
                log.warning("%s is lost (%s). Trying again", self._name, cause)
            pause = _FIRST_PAUSE if self._number > before else min(2 * pause, _LONGEST_PAUSE)

    def _one_connection(self, done: threading.Event) -> Iterator[Frame]:
        start, place = None, self._place
        with closing(_camera(place) if isinstance(place, int) else self._url(place)) as source:
            for picture, seconds in source:
                if done.is_set():
                    return
                if start is None and self._began is None:
                    start, self._began = 0.0, time.monotonic()
                elif start is None and self._began is not None:
                    start = max(time.monotonic() - self._began, self._latest + _FIRST_PAUSE)
                    log.info("%s is back", self._name)
                seconds += start or 0
                self._latest = max(self._latest, seconds)
                yield Frame(picture, seconds, self._name, self._number)
                self._number += 1

    def _url(self, url: str) -> _Pictures:
        with open_video(url) as container:
            self._is_recording = bool(container.duration)
            # These come many seconds at a time, of which a live stream would skip all but the end.
            is_paced, opened = (
                self._is_recording or container.format.name == "hls",
                time.monotonic(),
            )
            for picture, seconds in pictures(container, packets=self._packets):
                if is_paced:
                    time.sleep(min(_STALE_SECONDS, max(0, opened + seconds - time.monotonic())))
                yield picture, seconds


def _camera(index: int) -> _Pictures:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # it repeats our error
    camera, first = cv2.VideoCapture(index), None
    try:
        if not camera.isOpened():
            raise FrameError("there is no such camera, or this program may not use it")
        # Left alone, most give 640x480, in which few signs can be read.
        camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, 1280)
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, 720)
        while (read := camera.read())[0]:
            now = time.monotonic()
            first = first or now
            yield np.asarray(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB), np.uint8), now - first
    finally:
        camera.release()
