"""Trains one network a round at a time, and keeps its checkpoint."""

import io
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import torch
from torch import nn

from signsight_core.files import write_whole
from signsight_models.cpu.backend import CpuBackend
from signsight_models.manifest import Manifest, NetworkName
from signsight_training.datasets.corpus import Corpus
from signsight_training.loop.batches import CropBatches, TileBatches, endless
from signsight_training.loop.losses import FinderLoss, ReaderLoss
from signsight_training.loop.mining import Survey, survey
from signsight_training.loop.optimiser import Optimiser
from signsight_training.loop.replay import CropReplay, Replay, TileReplay, replayed
from signsight_training.networks.graphs import as_network
from signsight_training.networks.reader import Reader
from signsight_training.networks.weights import (
    build_network,
    load_graph,
    load_network,
    read_weights,
    save_weights,
    start_from,
)
from signsight_training.recipe import Recipe
from signsight_training.synthesis.crops import CropMaker
from signsight_training.synthesis.materials import Materials
from signsight_training.synthesis.rng import Rng
from signsight_training.synthesis.tiles import TileMaker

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
        self._materials = Materials(job.corpus, job.recipe, job.manifest, threads=job.cores)
        self._mined: dict[int, Survey] = {}

        # Only a reader's weights can start a wider network.
        keeps_layers = job.recipe.distils or name == "finder"
        like = job.weights if keeps_layers and job.weights and job.weights.is_dir() else None
        self._network = build_network(job.manifest, name, like)
        if rounds_done:
            self._network.load_state_dict(read_weights(job.round_folder(rounds_done), name))
        elif job.weights:
            start_from(self._network, job.weights, name)
        self._network.to(self._device, **_PLACEMENT)
        teacher = None
        if job.weights and job.recipe.distils:
            start = Manifest.load(job.weights)
            teacher = load_network(job.weights, start, name)
            if isinstance(self._network, Reader):
                self._network.freeze_labels(len(start.labels))
            teacher.to(self._device, **_PLACEMENT)
        kind = FinderLoss if name == "finder" else ReaderLoss
        self._loss: Any = kind(self._network, teacher, job.recipe)
        self._replay: Replay[Any] | None = None
        if self._device == "cuda":
            self._replay = TileReplay(self._device, mirrors=job.manifest.reader is not None)
            if isinstance(self._loss, ReaderLoss):
                self._replay = CropReplay(self._device, self._loss)
        self._optimiser = Optimiser(self._network, job.recipe)
        if rounds_done:
            self._optimiser.restore(
                torch.load(self._optimiser_path(rounds_done), self._device, weights_only=True)
            )

    def run_round(self, rounds_done: int) -> Progress:
        """Train the next round and save it."""
        recipe, started = self._job.recipe, time.monotonic()
        torch.manual_seed(Rng(f"{recipe.seed} {rounds_done}").getrandbits(63))
        self._network.train()
        for layer in self._network.modules():
            # A user's data is too narrow to say what is usual for every road.
            if recipe.distils and isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        losses = []
        with closing(self._batches(rounds_done)) as batches:
            for share, batch in zip(self._shares(started), batches, strict=False):
                loss = self._loss.loss(batch)
                self._optimiser.step(loss, done=(rounds_done + share) / recipe.rounds)
                losses.append(loss.detach())

        folder = self._job.round_folder(rounds_done + 1)
        folder.mkdir(parents=True, exist_ok=True)
        save_weights(folder, self._name, self._network)
        state = io.BytesIO()
        torch.save(self._optimiser.state(), state)
        write_whole(self._optimiser_path(rounds_done + 1), state.getvalue())
        return Progress(len(losses), torch.stack(losses).mean().item() if losses else 0)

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

    def _batches(self, rounds_done: int) -> Generator[Any, None, None]:
        seed = f"{self._job.recipe.seed} {self._name} {rounds_done}"
        fresh = endless(self._batch_maker(rounds_done), seed, self._makers)
        if self._replay:
            yield from replayed(fresh, self._replay)
        else:
            yield from fresh

    def _batch_maker(self, rounds_done: int) -> Callable[[Rng], Any]:
        recipe, manifest, materials = self._job.recipe, self._job.manifest, self._materials
        if manifest.reader and self._name == "reader":
            surveys = self._surveys(rounds_done, _MINED_ROUNDS_KEPT)
            alarms = [alarm for survey in surveys for alarm in survey.false_alarms]
            maker = CropMaker(
                materials, manifest.reader, alarms, surveys[-1].photos if surveys else ()
            )
            return CropBatches(maker, recipe.reader_batch, manifest.labels)
        roads = materials.roads
        latest = [*self._models(rounds_done).values()][-1:]
        if manifest.reader and latest and self._names_signs(latest[0][1]):
            roads = self._surveys(rounds_done, 1)[-1].roads
        classes = None if manifest.reader else {n: i for i, n in enumerate(manifest.labels)}
        tiles = TileMaker(materials, roads, recipe.tile_side, manifest)
        return TileBatches(tiles, recipe.finder_batch, classes)

    def _names_signs(self, surveyor: Manifest) -> bool:
        """Not where a teacher has labelled the scenes already, nor if it knows fewer signs."""
        return not self._job.recipe.distils and surveyor.labels == self._job.manifest.labels

    def _models(self, rounds_done: int) -> dict[int, tuple[Path, Manifest]]:
        """The model that each round ended on. Round 0's is the one that the run started from."""
        job, models = self._job, {}
        if job.weights and job.weights.is_dir():
            models[0] = job.weights, Manifest.load(job.weights)
        for past in range(1, rounds_done + 1):
            models[past] = job.round_folder(past), job.manifest
        return models

    def _surveys(self, rounds_done: int, count: int) -> list[Survey]:
        """By the last `count` models."""
        job, models = self._job, self._models(rounds_done)
        recent = list(models)[-count:]
        for past in recent:
            if past not in self._mined:
                folder, manifest = models[past]
                graphs = (load_graph(folder, manifest, name) for name in manifest.networks)
                self._mined[past] = survey(
                    CpuBackend(*(as_network(graph.to(self._device)) for graph in graphs)),
                    manifest,
                    self._materials,
                    Rng(f"{job.recipe.seed} mining {past}"),
                    most_roads=job.recipe.mined_roads,
                    names_signs=self._names_signs(manifest),
                )
        self._mined = {past: self._mined[past] for past in recent}
        return list(self._mined.values())

    def _optimiser_path(self, rounds_done: int) -> Path:
        return self._job.round_folder(rounds_done) / f"{self._name}.optimiser.pt"
