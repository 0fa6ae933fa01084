"""Stops daemon threads before the interpreter does.

Python ends one by unwinding its stack, which crashes the process if C++ code is on that stack,
such as OpenCV's or OpenVINO's.
"""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LONGEST_CALL_SECONDS = 10

_stops: dict[Callable[[], object], None] = {}  # an ordered set
_is_exiting = threading.Event()


@contextmanager
def stopped_at_exit(stop: Callable[[], object]) -> Iterator[None]:
    """Calls `stop` if the program exits while the block is open, as in an unfinished generator."""
    end_if_exiting()
    _stops[stop] = None
    try:
        yield
    finally:
        _stops.pop(stop, None)


@contextmanager
def finished_before_exit() -> Iterator[None]:
    """For a short call into C++ code, which the user may have made on a daemon thread."""
    is_done = threading.Event()
    try:
        with stopped_at_exit(lambda: is_done.wait(_LONGEST_CALL_SECONDS)):
            end_if_exiting()  # or it could slip in after the last stop
            yield
    except SystemExit:
        is_done.set()
        if threading.current_thread().daemon:
            # Ending would free its networks, in C++ code too. So it lets Python end first.
            time.sleep(_LONGEST_CALL_SECONDS)
        raise
    finally:
        is_done.set()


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
