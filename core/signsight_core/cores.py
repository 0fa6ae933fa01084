"""How many cores this process may really use."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """`os.cpu_count` reports the host's cores, whatever a container or `taskset` allows."""
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
        with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
            quota, period = map(int, _CGROUP_QUOTA.read_text().split())
            cores = min(cores, math.ceil(quota / period))
    return cores


def yield_on_waking() -> None:
    """Makes the calling thread wait its turn for a core. It still gets its full share.

    A worker wakes whenever the GIL is let go. It would stop the event loop in mid-step.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # a sandbox may refuse
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
