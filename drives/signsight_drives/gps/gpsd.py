"""A live GPS receiver, through gpsd."""

import json
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from signsight_drives.gps.outliers import can_reach
from signsight_drives.gps.route import HOLD_SECONDS, Fix, Position, Route

PORT = 2947

_WATCH = b'?WATCH={"enable":true,"json":true}\n'
_MOST_FIXES = 10_000
_SILENT_SECONDS = 10
_RETRY_SECONDS = 1
_LONGEST_LINE = 1 << 16

log = logging.getLogger(__name__)


@contextmanager
def gpsd_route(host: str = "localhost", port: int = PORT) -> Iterator[Route]:
    """A route that grows as fixes come. They are dated by this machine's clock, as frames are."""
    route, done = Route(hold=HOLD_SECONDS, most=_MOST_FIXES), threading.Event()

    def follow() -> None:
        has_warned, previous = False, None
        while not done.is_set():
            with suppress(OSError):
                for position in _positions(host, port, done):
                    fix = Fix(time.time(), position)
                    # A spike agrees with neither; after a wrong first fix, two reports agree.
                    witnesses = [*route.fixes[-1:], previous or fix]
                    if any(can_reach(witness, fix) for witness in witnesses):
                        route.add(fix)
                    has_warned, previous = False, fix
            if not (has_warned or done.is_set()):
                log.warning("No fixes from gpsd at %s:%s; trying again", host, port)
                has_warned = True
            done.wait(_RETRY_SECONDS)

    threading.Thread(target=follow, name="gpsd", daemon=True).start()
    try:
        yield route
    finally:
        done.set()


def _positions(host: str, port: int, done: threading.Event) -> Iterator[Position]:
    with (
        socket.create_connection((host, port), _SILENT_SECONDS) as link,
        link.makefile("rb") as lines,
    ):
        link.sendall(_WATCH)
        while (line := lines.readline(_LONGEST_LINE)) and not done.is_set():
            with suppress(ValueError, KeyError, TypeError):
                report = json.loads(line)
                if report["class"] == "TPV" and report["mode"] >= 2:  # 2D fix or better
                    yield Position(float(report["lat"]), float(report["lon"]), report.get("track"))
