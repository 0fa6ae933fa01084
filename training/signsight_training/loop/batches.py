"""Batches of synthesised examples, made in other processes where a GPU would wait for them."""

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from signsight_training.catalogue import OTHER
from signsight_training.synthesis.crops import CropMaker
from signsight_training.synthesis.rng import Rng
from signsight_training.synthesis.tiles import TileMaker

Batch = TypeVar("Batch")


class Tiles(NamedTuple):
    pixels: Tensor
    boxes: Tensor
    """Rows of tile, class, x1, y1, x2, y2."""
    partly_labelled: Tensor


class Crops(NamedTuple):
    pixels: Tensor
    accepted: Tensor
    """For each crop and class, whether that answer counts as right."""


@dataclass(frozen=True)
class TileBatches:
    maker: TileMaker
    size: int
    classes: Mapping[str, int] | None
    """None for the cascade's finder, to which all signs are one class."""

    def __call__(self, rng: Rng) -> Tiles:
        tiles = self.maker.tiles(self.size, rng)
        rows = [
            (index, 0 if self.classes is None else self.classes[sign.label or ""], *sign.box)
            for index, tile in enumerate(tiles)
            for sign in tile.signs
            if self.classes is None or sign.label in self.classes
        ]
        return Tiles(
            torch.from_numpy(np.stack([tile.pixels for tile in tiles])),
            torch.tensor(rows, dtype=torch.float32).reshape(-1, 6),
            torch.tensor([not tile.fully_labelled for tile in tiles]),
        )


@dataclass(frozen=True)
class CropBatches:
    maker: CropMaker
    size: int
    labels: Sequence[str]

    def __call__(self, rng: Rng) -> Crops:
        classes = {label: index for index, label in enumerate([*self.labels, OTHER])}
        examples = list(itertools.islice(self.maker.examples(rng), self.size))
        accepted = np.zeros((self.size, len(classes)), bool)
        for row, example in zip(accepted, examples, strict=True):
            row[[classes.get(label, -1) for label in example.accepted]] = True
        pixels = np.stack([example.pixels for example in examples])
        return Crops(torch.from_numpy(pixels), torch.from_numpy(accepted))


@dataclass(frozen=True)
class _Steps(Dataset[Batch], Generic[Batch]):
    make: Callable[[Rng], Batch]
    seed: str

    def __getitem__(self, index: int) -> Batch:
        # Seeded by the step, so that neither resuming nor the number of makers changes a picture.
        return self.make(Rng(f"{self.seed} {index}"))


def endless(make: Callable[[Rng], Batch], seed: str, makers: int) -> Iterator[Batch]:
    """With no `makers`, each batch is made in this process when it is asked for."""
    loader = DataLoader(
        _Steps(make, seed),
        batch_size=None,
        sampler=range(sys.maxsize),
        num_workers=makers,
        pin_memory=makers > 0 and torch.cuda.is_available(),
        # Forked makers share the decoded pictures. Spawned ones would each be sent a copy.
        multiprocessing_context="fork" if makers and sys.platform == "linux" else None,
    )
    return iter(loader)
