"""Times calls."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def timed(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def repeat(call: Callable[[], Result], seconds: float) -> list[Result]:
    """One call straight after another, and at least one."""
    ends, results = time.perf_counter() + seconds, [call()]
    while time.perf_counter() < ends:
        results.append(call())
    return results
