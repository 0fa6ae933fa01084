"""`signsight train`: from datasets to a model folder that is ready to serve."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from signsight_models.cores import usable_cores
from signsight_models.errors import SettingError
from signsight_models.manifest import MANIFEST_NAME
from signsight_training.datasets.discovery import read_datasets
from signsight_training.export.to_onnx import export_onnx
from signsight_training.learner import Job
from signsight_training.recipe import Recipe
from signsight_training.rounds import run_rounds

log = logging.getLogger(__name__)


def train(data: Sequence[Path], out: Path, recipe: Recipe, weights: Path | None = None) -> None:
    checkpoints = out / "checkpoints"
    if (out / MANIFEST_NAME).exists() and not checkpoints.exists():
        raise SettingError(f"{out} holds a model already: choose another --out")
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in data):
        raise SettingError(f"{out} is inside a dataset: choose another --out")
    corpus = read_datasets(data)
    training, development = corpus.split(held_out=False), corpus.split(held_out=True)
    log.info(
        "Holding out %d scenes and %d crops; `signsight eval --held-out` scores them",
        len(development.scenes),
        len(development.crops),
    )
    manifest = recipe.manifest(name=out.resolve().name)
    manifest = replace(manifest, credits=tuple(folder.resolve().name for folder in data))
    threads = max(1, usable_cores() // len(manifest.networks))
    final = run_rounds(Job(training, recipe, manifest, checkpoints, weights, threads))
    for path in final.glob("*.safetensors"):
        shutil.copyfile(path, out / path.name)
    manifest.save(out)
    export_onnx(out, training.scenes)
    log.info("The model is in %s", out)
