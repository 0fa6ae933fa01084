"""The overlay in a browser as it is drawn, from a page on this machine's loopback address."""

import json
import math
import threading
import time
from collections import deque

from signsight_client.loopback import GuardedHandler, LoopbackServer
from signsight_client.outputs.output import Output, Totals
from signsight_client.outputs.overlay import draw_overlay
from signsight_core.detection import Pixels
from signsight_core.media.pictures import encode_jpeg
from signsight_core.media.resampling import resize
from signsight_core.pages import data_uri, render_page
from signsight_core.text import counted
from signsight_drives.events import SignEvent
from signsight_drives.watcher import Update

_LONGEST_SIDE = 1280
_JPEG_QUALITY = 80
_POLL_SECONDS = 10.0  # how long a request waits for a new frame
_WATCHED_SECONDS = 1.0  # how long after a request frames are still drawn
_BROWSER_SECONDS = 5.0  # how long a file's first frame waits for the page to open
_FAREWELL_SECONDS = 3.0  # how long the end waits for the slowest page to hear of it
_PHOTO_SECONDS = 1.0
_RATE_FRAMES = 30
_LISTED_SIGNS = 12


class _Pace:
    """Keeps a drive's frames against the clock."""

    def __init__(self) -> None:
        self._drive = ""
        self._origin = math.inf  # when the drive began, going by its promptest frame
        self._arrivals: deque[float] = deque(maxlen=_RATE_FRAMES)

    def arrive(self, update: Update) -> float:
        """Holds a file's frame until it is due. Returns when it was due, on the monotonic clock."""
        clip = update.clip
        seconds = clip.offset + update.result.frame.time
        if clip.drive != self._drive or clip.is_still:
            self._drive, self._origin = clip.drive, math.inf
        elif not clip.is_live:
            time.sleep(min(max(0, self._origin + seconds - time.monotonic()), _POLL_SECONDS))
        self._arrivals.append(now := time.monotonic())
        self._origin = min(self._origin, now - seconds)
        return self._origin + seconds if clip.is_live else now

    @property
    def rate(self) -> float:
        span = self._arrivals[-1] - self._arrivals[0]
        return (len(self._arrivals) - 1) / span if span else 0


class LiveView(Output):
    """Plays files at their own speed. Draws only while a page is open."""

    def __init__(self, unit: str | None) -> None:
        self._unit, self._pace = unit, _Pace()
        self._changed = threading.Condition()
        self._view: tuple[Pixels, dict[str, object]] | None = None
        self._signs: deque[tuple[int, SignEvent]] = deque(maxlen=_LISTED_SIGNS)
        self._number = 0  # counts changes, so that a page can ask for those that it lacks
        self._waiting, self._asked = 0, -math.inf
        self._problem: str | None = None  # the latest
        self._ending: dict[str, object] | None = None
        self._viewers: dict[str, float] = {}  # when each open page last asked
        self._server = LoopbackServer(_handler(self))
        self.url = self._server.url
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def frame(self, update: Update) -> None:
        result, clip = update.result, update.clip
        if not (self._view or clip.is_live):
            with self._changed:
                self._changed.wait_for(self._is_watched, _BROWSER_SECONDS)
        due = self._pace.arrive(update)
        if self._view and not (self._is_watched() or clip.is_still):
            return
        pixels, took = draw_overlay(update, self._unit), result.timings
        served = took.decode + took.find + took.read if took else 0
        facts = {
            "source": result.frame.source,
            "rate": self._pace.rate,
            "latency": served + 1000 * (time.monotonic() - due),
            "limit": f"{update.limit} {self._unit or ''}" if update.limit else "unknown",
            "origin": "national default" if update.limit_origin == "default" else "limit in force",
        }
        with self._changed:
            self._view = pixels, facts
            self._note_change()
        if clip.is_still:
            time.sleep(_PHOTO_SECONDS)

    def sign(self, event: SignEvent) -> None:
        with self._changed:
            self._signs.append((self._note_change(), event))

    def problem(self, text: str) -> None:
        with self._changed:
            self._problem = text
            self._note_change()

    def close(self, totals: Totals) -> None:
        with self._changed:
            self._ending = _ending(totals)
            self._note_change()
            self._forget_closed_pages()
            self._changed.wait_for(lambda: not self._viewers, _FAREWELL_SECONDS)
        self._server.shutdown()
        self._server.server_close()

    def news(self, since: int, viewer: str) -> dict[str, object]:
        """Waits for changes after number `since`."""
        with self._changed:
            self._forget_closed_pages()
            self._viewers[viewer] = time.monotonic()
            self._waiting += 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._number > since, _POLL_SECONDS)
            self._waiting, self._asked = self._waiting - 1, time.monotonic()
            news = {"number": self._number, "ending": self._ending, "problem": self._problem}
            signs = [event for number, event in self._signs if number > since]
            view = self._view if self._number > since else None
        return news | {
            "view": view and view[1] | {"picture": _inline(view[0])},
            "signs": [event.to_record() for event in signs],
        }

    def told_end(self, viewer: str) -> None:
        with self._changed:
            self._viewers.pop(viewer, None)
            self._changed.notify_all()

    def _forget_closed_pages(self) -> None:
        oldest = time.monotonic() - _POLL_SECONDS - _FAREWELL_SECONDS
        self._viewers = {page: asked for page, asked in self._viewers.items() if asked > oldest}

    def _note_change(self) -> int:
        self._number += 1
        self._changed.notify_all()
        return self._number

    def _is_watched(self) -> bool:
        return self._waiting > 0 or time.monotonic() - self._asked < _WATCHED_SECONDS


def _ending(totals: Totals) -> dict[str, object]:
    if totals.failure is not None:
        state = f"Failed: {totals.failure}"
    elif totals.was_interrupted:
        state = "Interrupted"
    else:
        state = f"Ended with {counted(totals.problems, 'problem')}" if totals.problems else "Ended"
    return {"state": state, "is_whole": state == "Ended"}


def _inline(pixels: Pixels) -> str:
    height, width = pixels.shape[:2]
    if (scale := _LONGEST_SIDE / max(width, height)) < 1:
        pixels = resize(pixels, math.ceil(width * scale), math.ceil(height * scale))
    return data_uri(encode_jpeg(pixels, _JPEG_QUALITY))


def _handler(view: LiveView) -> type[GuardedHandler]:
    page = render_page("signsight_client", "show.html", listed_signs=_LISTED_SIGNS)

    class Handler(GuardedHandler):
        def get(self, address: str) -> None:
            since, _, viewer = address.partition("?")
            if not address:
                self.answer("text/html", page)
            elif since.isdecimal() and len(since) < 20:
                news = view.news(int(since), viewer)
                self.answer("application/json", json.dumps(news))
                if news["ending"]:
                    view.told_end(viewer)
            else:
                super().get(address)

    return Handler
