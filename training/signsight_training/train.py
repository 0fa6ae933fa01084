"""`signsight train`: from datasets to a model folder that is ready to serve."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from signsight_core.cores import usable_cores
from signsight_core.errors import SettingError
from signsight_models.manifest import CASCADE, DEFAULT_MODEL, Manifest
from signsight_training.blueprint import fresh_manifest, with_catalogue, with_labels
from signsight_training.calibration import calibrate
from signsight_training.catalogue import LABELS
from signsight_training.datasets.corpus import Corpus, DatasetError
from signsight_training.datasets.discovery import read_datasets
from signsight_training.datasets.names import Naming
from signsight_training.export.folder import install
from signsight_training.export.to_onnx import export_onnx
from signsight_training.loop.checkpoints import (
    CHECKPOINTS,
    claim_checkpoints,
    data_digest,
    require_own_folder,
)
from signsight_training.loop.rounds import run_rounds
from signsight_training.loop.trainer import Job
from signsight_training.model_labelling import renamed_labels, with_model_labels
from signsight_training.recipe import FINE_TUNING, ONE_STAGE_FINE_TUNING, Recipe

log = logging.getLogger(__name__)


class Plan(NamedTuple):
    job: Job
    held_out: Corpus
    data_digest: str
    """Of the training data as it was given, before any model added labels to it."""


def choose_recipe(name: str | None, architecture: str, weights: Path | None) -> Recipe:
    """`name` is full or fine-tune. By default, whatever has starting weights is fine-tuned."""
    if weights and weights.is_dir():
        architecture = Manifest.load(weights).architecture
    if name == "full" or not (name or weights or architecture == CASCADE):
        return Recipe()
    return FINE_TUNING if architecture == CASCADE else ONE_STAGE_FINE_TUNING


def train(
    data: Sequence[Path],
    out: Path,
    recipe: Recipe,
    weights: Path | None = None,
    names: Path | None = None,
    *,
    own_labels: bool = False,
) -> None:
    job, held_out, digest = plan(data, out, recipe, weights, names, own_labels=own_labels)
    claim_checkpoints(job, digest)
    install(run_rounds(job).glob("*.safetensors"), out)
    job.manifest.save(out)
    export_onnx(out, job.corpus.scenes)
    if not job.recipe.distils:  # a teacher's pupil keeps its scores, fitted on wider data
        calibrate(out, held_out.scenes)
    log.info("The model is in %s", out)


def plan(
    data: Sequence[Path],
    out: Path,
    recipe: Recipe,
    weights: Path | None,
    names: Path | None,
    *,
    own_labels: bool,
) -> Plan:
    """What to train, and the data that is held out of it."""
    require_own_folder(out)
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in data):
        raise SettingError(f"{out} is inside a dataset: choose another --out")
    if recipe.distils and recipe.architecture == CASCADE:
        weights = weights or DEFAULT_MODEL
    folder = weights if weights and weights.is_dir() else None
    start = Manifest.load(folder) if folder else fresh_manifest(recipe.architecture)
    if recipe.architecture not in (CASCADE, start.architecture):
        raise SettingError(f"{weights} is a {start.architecture}, not a {recipe.architecture}")
    if weights and not folder and start.reader:
        raise SettingError(f"name the architecture of {weights} with --arch, such as yolov5n")

    corpus = read_datasets(data, Naming((*start.labels, *LABELS), names, keep_unknown=own_labels))
    training, held_out = corpus.split(held_out=False), corpus.split(held_out=True)
    taught, digest = training.labels(), data_digest(training)
    if own_labels and not taught:
        raise DatasetError("--own-labels needs labelled signs, and the data holds none")
    log.info(
        "Holding out %d scenes and %d crops; `signsight eval --held-out` scores them",
        len(held_out.scenes),
        len(held_out.crops),
    )
    if own_labels:
        renamed = renamed_labels(training.scenes + training.crops, DEFAULT_MODEL)
        training = replace(training, renamed=renamed)
    if start.reader:  # only the cascade's losses forgive a sign that has no box
        training = replace(training, scenes=training.scenes + training.unfinished)
    if folder and start.reader and recipe.distils:
        training = with_model_labels(training, folder)
    elif start.reader:
        start = with_catalogue(start)
    manifest = replace(
        with_labels(start, taught, own=own_labels),
        name=out.resolve().name,
        credits=tuple(dict.fromkeys([*start.credits, *(path.resolve().name for path in data)])),
        accuracy={},
    )
    log.info("The model will report: %s", ", ".join(manifest.default_signs))
    distils = recipe.distils and start.reader is not None
    recipe = replace(recipe, architecture=start.architecture, distils=distils)
    cores = max(1, usable_cores() // len(manifest.networks))
    job = Job(training, recipe, manifest, out / CHECKPOINTS, weights, cores)
    return Plan(job, held_out, digest)
