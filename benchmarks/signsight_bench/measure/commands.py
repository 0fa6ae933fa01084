"""Times a whole `signsight` command, in a new process."""

import subprocess
import sys
import time
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from signsight_bench.measure.memory import memory_samples
from signsight_bench.server_process import without_settings
from signsight_core.errors import SignSightError


class Run(NamedTuple):
    seconds: float
    megabytes: float


def signsight(*arguments: str) -> Run:
    started, command = time.perf_counter(), [sys.executable, "-m", "signsight", *arguments]
    process = subprocess.Popen(command, stdout=DEVNULL, stderr=PIPE, env=without_settings())
    with memory_samples(process.pid) as memory:
        said = process.communicate()[1].decode(errors="replace")
    if process.returncode:
        raise SignSightError(f"signsight {arguments[0]} failed:\n{said}")
    return Run(time.perf_counter() - started, max(memory))
