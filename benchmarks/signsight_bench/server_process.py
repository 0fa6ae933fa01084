"""A server in a process of its own, as an operator runs it."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from signsight_core.errors import SignSightError

SERVE = (sys.executable, "-m", "signsight", "serve", "--port=0", "--metrics-port=0")


@dataclass(frozen=True)
class ServerProcess:
    process: subprocess.Popen[str]
    address: str
    seconds_to_ready: float
    log: list[str]


def as_flags(options: Mapping[str, object]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]


def without_settings() -> dict[str, str]:
    """The environment, less the host, tokens and certificates of an operator's real server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SIGNSIGHT_")}


@contextmanager
def server_process(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> Iterator[ServerProcess]:
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        lines = process.stderr or ()
        log: list[str] = []
        try:
            for line in lines:
                log.append(line)
                if ready := re.search(r"Ready at (\S+)", line):
                    break
            else:
                raise SignSightError(f"the server did not start:\n{''.join(log)}")
            # Kept reading, since a full pipe would stall the server.
            draining = threading.Thread(target=log.extend, args=(lines,))
            draining.start()
            try:
                yield ServerProcess(process, ready[1], time.perf_counter() - started, log)
            finally:
                process.terminate()
                draining.join()
        finally:
            process.terminate()
