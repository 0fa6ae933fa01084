"""Reads the memory of a process together with its children, as a GPU server has them."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

_SAMPLE_SECONDS = 0.05


def process_tree(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def resident_mb(tree: Iterable[psutil.Process]) -> float:
    return sum(process.memory_info().rss for process in tree) / 1e6


@contextmanager
def memory_samples(pid: int | None) -> Iterator[list[float]]:
    """Fills a list with resident megabytes while the block runs. It stays empty with no `pid`."""
    samples: list[float] = []
    is_over = threading.Event()
    tree = process_tree(pid) if pid else []  # listed once: that reads every process on the machine

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            while tree:
                samples.append(resident_mb(tree))
                if is_over.wait(_SAMPLE_SECONDS):
                    return

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        is_over.set()
        thread.join()
