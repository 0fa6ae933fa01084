"""Runs the recipe's rounds, the two networks side by side, from wherever the last run stopped."""

import logging
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from signsight_models.manifest import NetworkName
from signsight_training.loop.trainer import Job, Progress, Trainer

log = logging.getLogger(__name__)

_trainers: dict[NetworkName, Trainer] = {}  # in a worker process, its own


def run_rounds(job: Job) -> Path:
    """Returns the folder that holds the final weights."""
    names = job.manifest.networks
    done = 0
    while all((job.round_folder(done + 1) / f"{name}.optimiser.pt").exists() for name in names):
        done += 1
    if done:
        log.info("Resuming after round %d", done)
    # A process each: synthesis holds the GIL, and such small networks barely use a second core.
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
        for number in range(done, job.recipe.rounds):
            started = time.monotonic()
            running = {name: workers[name].submit(_run_round, job, name, number) for name in names}
            losses = "; ".join(
                f"{name} loss {run.result().loss:.3f} over {run.result().steps} steps"
                for name, run in running.items()
                if run.result().steps
            )
            elapsed = time.monotonic() - started
            log.info("Round %d of %d: %s (%.0f s)", number + 1, job.recipe.rounds, losses, elapsed)
    return job.round_folder(job.recipe.rounds)


def _run_round(job: Job, name: NetworkName, rounds_done: int) -> Progress:
    if name not in _trainers:
        _trainers[name] = Trainer(job, name, rounds_done)
    return _trainers[name].run_round(rounds_done)
