"""Runs the recipe's rounds, the two networks side by side, from wherever the last run stopped."""

import json
import logging
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from signsight_core.errors import SettingError
from signsight_models.manifest import NetworkName
from signsight_training.loop.trainer import Job, Progress, Trainer

log = logging.getLogger(__name__)

_learners: dict[NetworkName, Trainer] = {}  # in a worker process, its own


def run_rounds(job: Job) -> Path:
    """Returns the folder that holds the final weights."""
    _claim_checkpoints(job)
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
    if name not in _learners:
        _learners[name] = Trainer(job, name, rounds_done)
    return _learners[name].run_round(rounds_done)


def _claim_checkpoints(job: Job) -> None:
    """Refuse to carry on from checkpoints that other data or settings made."""
    record = job.checkpoints / "run.json"
    run = asdict(job.recipe) | {"data": job.corpus.summary(), "weights": str(job.weights)}
    run["labels"] = list(job.manifest.labels)
    if record.exists() and json.loads(record.read_bytes()) != run:
        raise SettingError(
            f"{job.checkpoints} belongs to a run with other data or settings: choose another --out"
        )
    job.checkpoints.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(run, indent=2), encoding="utf-8")
