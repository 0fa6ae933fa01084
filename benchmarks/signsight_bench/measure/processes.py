"""Work in fresh processes, whose threads, imports and memory are its own."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import TypeAlias, TypeVar

Result = TypeVar("Result")
Start: TypeAlias = Callable[[], object]

_SPAWN = multiprocessing.get_context("spawn")  # gRPC does not survive a fork


def _pool(size: int) -> ProcessPoolExecutor:
    """What a library prints there goes to stderr, since stdout may be carrying the report."""
    return ProcessPoolExecutor(size, _SPAWN, os.dup2, (2, 1))


def run_in_subprocess(job: Callable[[], Result]) -> Result:
    with _pool(1) as pool:
        return pool.submit(job).result()


def run_in_subprocesses(jobs: Sequence[Callable[[Start], Result]]) -> list[Result]:
    """A process for each job. Its argument returns once all the jobs have called theirs."""
    with _pool(len(jobs)) as pool, _SPAWN.Manager() as manager:
        barrier = manager.Barrier(len(jobs))
        runs = [pool.submit(job, barrier.wait) for job in jobs]
        for run in as_completed(runs):
            if error := run.exception():
                barrier.abort()  # or the others would wait for it for ever
                raise error
        return [run.result() for run in runs]
