"""Trains one network a round at a time, and keeps its checkpoint."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import torch
from torch import nn

from signsight_core.files import write_whole
from signsight_models.manifest import Manifest, NetworkName, ReaderSpec
from signsight_training.datasets.corpus import Corpus
from signsight_training.loop.batches import CropBatches, TileBatches, endless
from signsight_training.loop.losses import FinderLesson, ReaderLesson
from signsight_training.loop.mining import mine_false_alarms, mine_misread_drawings
from signsight_training.loop.optimiser import Optimiser
from signsight_training.networks.graphs import ReaderGraph, as_network
from signsight_training.networks.weights import (
    build_network,
    load_graph,
    load_network,
    read_weights,
    save_weights,
    start_from,
)
from signsight_training.recipe import Recipe
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.crops import CropMaker, FalseAlarm
from signsight_training.synthesis.materials import Materials

_MINED_ROUNDS_KEPT = 4
_PLACEMENT: dict[str, Any] = {"memory_format": torch.channels_last}


@dataclass(frozen=True)
class Job:
    corpus: Corpus
    recipe: Recipe
    manifest: Manifest
    checkpoints: Path
    weights: Path | None
    cores: int
    """For each network."""

    def round_folder(self, rounds_done: int) -> Path:
        return self.checkpoints / f"round-{rounds_done}"


class Progress(NamedTuple):
    steps: int
    loss: float


class Trainer:
    def __init__(self, job: Job, name: NetworkName, rounds_done: int) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._makers = max(1, job.cores - 1) if self._device == "cuda" else 0
        torch.set_num_threads(1 if self._makers else job.cores)
        cv2.setNumThreads(0)
        torch.manual_seed(job.recipe.seed)
        self._job, self._name = job, name
        self._materials = Materials(job.corpus, job.recipe, job.manifest)
        self._mined: dict[int, list[FalseAlarm]] = {}

        self._network = build_network(job.manifest, name)
        if rounds_done:
            self._network.load_state_dict(read_weights(job.round_folder(rounds_done), name))
        elif job.weights:
            start_from(self._network, job.weights, name)
        self._network.to(self._device, **_PLACEMENT)
        teacher = None
        if job.weights and job.recipe.remembers:
            teacher = load_network(job.weights, Manifest.load(job.weights), name)
            teacher.to(self._device, **_PLACEMENT)
        kind = FinderLesson if name == "finder" else ReaderLesson
        self._lesson: Any = kind(self._network, teacher, job.recipe)
        self._optimiser = Optimiser(self._network, job.recipe)
        if rounds_done:
            self._optimiser.restore(
                torch.load(self._optimiser_path(rounds_done), self._device, weights_only=True)
            )

    def run_round(self, rounds_done: int) -> Progress:
        """Train the next round and save it."""
        recipe, started = self._job.recipe, time.monotonic()
        seed = f"{recipe.seed} {self._name} {rounds_done}"
        batches = endless(self._batch_maker(rounds_done), seed, self._makers)
        self._network.train()
        for layer in self._network.modules():
            # A user's data is too narrow to say what is usual for every road.
            if recipe.remembers and isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        losses = []
        for share, batch in zip(self._shares(started), batches, strict=False):
            loss = self._lesson.loss(batch)
            self._optimiser.step(loss, done=(rounds_done + share) / recipe.rounds)
            losses.append(loss.detach())

        folder = self._job.round_folder(rounds_done + 1)
        folder.mkdir(parents=True, exist_ok=True)
        save_weights(folder, self._name, self._network)
        state = io.BytesIO()
        torch.save(self._optimiser.state(), state)
        write_whole(self._optimiser_path(rounds_done + 1), state.getvalue())
        return Progress(len(losses), torch.tensor(losses).mean().item())

    def _shares(self, started: float) -> Iterator[float]:
        """How much of the round is done at each of its steps."""
        recipe = self._job.recipe
        if recipe.minutes is None:
            steps = recipe.finder_steps if self._name == "finder" else recipe.reader_steps
            yield from ((step + 0.5) / steps for step in range(steps))
            return
        share = 0.0
        while share < 1:
            yield share
            share = (time.monotonic() - started) / (recipe.minutes * 60 / recipe.rounds)

    def _batch_maker(self, rounds_done: int) -> Callable[[Chance], Any]:
        recipe, manifest = self._job.recipe, self._job.manifest
        if manifest.reader and self._name == "reader":
            maker = self._crop_maker(manifest.reader, rounds_done)
            return CropBatches(maker, recipe.reader_batch, manifest.labels)
        classes = None if manifest.reader else {n: i for i, n in enumerate(manifest.labels)}
        sizes = recipe.finder_batch, recipe.tile_side, manifest.long_side
        return TileBatches(self._materials, *sizes, classes)

    def _crop_maker(self, spec: ReaderSpec, rounds_done: int) -> CropMaker:
        job, plain = self._job, CropMaker(self._materials, spec)
        if not job.recipe.mines:
            return plain
        misread = mine_misread_drawings(
            as_network(ReaderGraph(self._network)),
            plain,
            self._materials.drawings.items,
            job.manifest.labels,
            Chance(f"{job.recipe.seed} drawings {rounds_done}"),
        )
        return CropMaker(self._materials, spec, self._false_alarms(rounds_done), misread)

    def _false_alarms(self, rounds_done: int) -> list[FalseAlarm]:
        job = self._job
        folders = {past: job.round_folder(past) for past in range(1, rounds_done + 1)}
        if job.weights and job.weights.is_dir():
            folders = {0: job.weights} | folders
        recent = list(folders)[-_MINED_ROUNDS_KEPT:]
        for past in recent:
            if past not in self._mined:
                graph = load_graph(folders[past], job.manifest, "finder").to(self._device)
                chance = Chance(f"{job.recipe.seed} mining {past}")
                self._mined[past] = mine_false_alarms(
                    as_network(graph), job.manifest, self._materials.scenes, chance
                )
        self._mined = {past: self._mined[past] for past in recent}
        return [alarm for alarms in self._mined.values() for alarm in alarms]

    def _optimiser_path(self, rounds_done: int) -> Path:
        return self._job.round_folder(rounds_done) / f"{self._name}.optimiser.pt"
