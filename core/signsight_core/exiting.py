"""Stops daemon threads before the interpreter does.

Python ends one by unwinding its stack, which crashes the process if C++ code is on that stack,
such as OpenCV's or OpenVINO's.
"""

import atexit
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_stops: dict[Callable[[], None], None] = {}  # an ordered set
_is_exiting = threading.Event()


@contextmanager
def stopped_at_exit(stop: Callable[[], None]) -> Iterator[None]:
    """Calls `stop` if the program exits while the block is open, as in an unfinished generator."""
    end_if_exiting()
    _stops[stop] = None
    try:
        yield
    finally:
        _stops.pop(stop, None)


def end_if_exiting() -> None:
    """Ends a daemon thread quietly, before it begins work that nothing would wait for."""
    if _is_exiting.is_set() and threading.current_thread().daemon:
        raise SystemExit


@atexit.register
def stop_threads() -> None:
    _is_exiting.set()
    while _stops:
        stop, _ = _stops.popitem()  # the newest first
        stop()
