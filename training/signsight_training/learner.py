"""Trains one network a round at a time, and keeps its checkpoint."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import nn
from ultralytics.nn.tasks import load_checkpoint

from signsight_models.errors import ModelError
from signsight_models.files import write_whole
from signsight_models.manifest import Manifest, NetworkName
from signsight_training.datasets.corpus import Corpus
from signsight_training.lessons import FinderLesson, ReaderLesson
from signsight_training.mining import mine_false_alarms
from signsight_training.networks.graphs import as_network
from signsight_training.networks.weights import (
    build_network,
    load_graph,
    read_weights,
    save_weights,
)
from signsight_training.optimiser import Optimiser
from signsight_training.recipe import Recipe
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.crops import FalseAlarm
from signsight_training.synthesis.materials import Materials

_MINED_ROUNDS_KEPT = 4


@dataclass(frozen=True)
class Job:
    corpus: Corpus
    recipe: Recipe
    manifest: Manifest
    checkpoints: Path
    weights: Path | None
    threads: int

    def round_folder(self, rounds_done: int) -> Path:
        return self.checkpoints / f"round-{rounds_done}"


class Learner:
    def __init__(self, job: Job, name: NetworkName, rounds_done: int) -> None:
        torch.set_num_threads(job.threads)
        cv2.setNumThreads(1)
        torch.manual_seed(job.recipe.seed)
        self._job, self._name = job, name
        self._steps = job.recipe.finder_steps if name == "finder" else job.recipe.reader_steps
        self._materials = Materials(job.corpus, job.recipe.seed, job.recipe.lettered_variants)
        self._mined: dict[int, list[FalseAlarm]] = {}

        self._network = build_network(job.manifest, name)
        if rounds_done:
            self._network.load_state_dict(read_weights(job.round_folder(rounds_done), name))
        elif job.weights:
            _start_from(self._network, job.weights, name)
        placement: dict[str, Any] = {"memory_format": torch.channels_last}
        self._network.to("cuda" if torch.cuda.is_available() else "cpu", **placement)
        self._optimiser = Optimiser(self._network, job.recipe, self._steps * job.recipe.rounds)
        if rounds_done:
            self._optimiser.restore(
                torch.load(self._optimiser_path(rounds_done), weights_only=True)
            )

    def run_round(self, rounds_done: int) -> float:
        """Train the next round and save it. Returns the mean loss."""
        job = self._job
        parts = self._network, self._materials, job.recipe, job.manifest
        lesson = (
            FinderLesson(*parts)
            if self._name == "finder"
            else ReaderLesson(*parts, self._false_alarms(rounds_done))
        )
        # Seeded by the round, so that a resumed run makes the same pictures.
        chance = Chance(f"{job.recipe.seed} {self._name} {rounds_done}")
        self._network.train()
        total = 0.0
        for step in range(self._steps):
            loss = lesson.loss(chance)
            self._optimiser.step(loss, rounds_done * self._steps + step)
            total += loss.item()

        folder = job.round_folder(rounds_done + 1)
        folder.mkdir(parents=True, exist_ok=True)
        save_weights(folder, self._name, self._network)
        state = io.BytesIO()
        torch.save(self._optimiser.state(), state)
        write_whole(self._optimiser_path(rounds_done + 1), state.getvalue())
        return total / self._steps

    def _false_alarms(self, rounds_done: int) -> list[FalseAlarm]:
        job = self._job
        recent = range(max(1, rounds_done - _MINED_ROUNDS_KEPT + 1), rounds_done + 1)
        for past in recent:
            if past not in self._mined:
                finder = as_network(load_graph(job.round_folder(past), job.manifest, "finder"))
                chance = Chance(f"{job.recipe.seed} mining {past}")
                self._mined[past] = mine_false_alarms(
                    finder, job.manifest, self._materials.scenes, chance
                )
        self._mined = {past: self._mined[past] for past in recent}
        return [alarm for alarms in self._mined.values() for alarm in alarms]

    def _optimiser_path(self, rounds_done: int) -> Path:
        return self._job.round_folder(rounds_done) / f"{self._name}.optimiser.pt"


def _start_from(network: nn.Module, weights: Path, name: NetworkName) -> None:
    """Take what fits from a model folder or an Ultralytics checkpoint. Class layers may not."""
    if weights.is_dir():
        offered = read_weights(weights, name)
    else:
        offered = load_checkpoint(str(weights.resolve()))[0].state_dict()
    own = network.state_dict()
    fitting = {k: v for k, v in offered.items() if k in own and v.shape == own[k].shape}
    if len(fitting) < 0.8 * len(own):
        raise ModelError(
            f"{weights} does not fit this architecture: "
            f"{len(fitting)} of the {name}'s {len(own)} tensors match. Name its own with --arch"
        )
    network.load_state_dict(fitting, strict=False)
