"""Shows each example several times, changed each time: synthesis cannot keep up with a GPU."""

import itertools
import queue
import random
import threading
from collections import deque
from collections.abc import Generator, Iterator
from typing import Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from signsight_training.loop.batches import Crops, Tiles
from signsight_training.loop.losses import ReaderLoss

Batch = TypeVar("Batch")

_BATCHES_KEPT = 128
_MOST_STEPS_A_BATCH = 12
_HARD_EXAMPLE_BOOST = 4
"""How much more often the crops that the reader gets wrong come up."""


class Replay(Protocol[Batch]):
    def add(self, batch: Batch) -> None: ...
    def draw(self) -> Batch: ...


def replayed(fresh: Iterator[Batch], replay: Replay[Batch]) -> Generator[Batch, None, None]:
    """Takes in `fresh` batches as they are made, and seldom waits for one."""
    ready: queue.Queue[Batch | Exception] = queue.Queue(2)
    stopping = threading.Event()

    def fetch() -> None:
        try:
            while not stopping.is_set():
                ready.put(next(fresh))
        except Exception as error:
            ready.put(error)

    fetcher = threading.Thread(target=fetch, daemon=True)
    fetcher.start()
    try:
        while True:
            batch = ready.get()
            if isinstance(batch, Exception):
                raise batch
            replay.add(batch)
            for step in itertools.count(1):
                yield replay.draw()
                if step == _MOST_STEPS_A_BATCH or not ready.empty():
                    break
    finally:
        stopping.set()
        while not ready.empty():
            ready.get()
        fetcher.join()


class TileReplay:
    def __init__(self, device: str, *, mirrors: bool) -> None:
        """Only a finder that does not name its signs may see them mirrored."""
        self._device, self._mirrors = device, mirrors
        self._kept: deque[Tiles] = deque(maxlen=_BATCHES_KEPT)

    def add(self, batch: Tiles) -> None:
        self._kept.append(Tiles(*(part.to(self._device, non_blocking=True) for part in batch)))

    def draw(self) -> Tiles:
        pixels, boxes, partly_labelled = random.choice(self._kept)
        if self._mirrors and random.random() < 0.5:
            tile, kind, x1, y1, x2, y2 = boxes.unbind(dim=1)
            side = pixels.shape[2]
            pixels, boxes = (
                pixels.flip(2),
                torch.stack([tile, kind, side - x2, y1, side - x1, y2], 1),
            )
        return Tiles(_recoloured(pixels), boxes, partly_labelled)


class CropReplay:
    def __init__(self, device: str, loss: ReaderLoss) -> None:
        self._device, self._loss = device, loss
        self._added = 0
        self._drawn: Tensor | None = None

    def add(self, batch: Crops) -> None:
        if not self._added:
            self._size = len(batch.pixels)
            self._kept = Crops(
                *(
                    part.new_zeros(
                        (_BATCHES_KEPT * self._size, *part.shape[1:]), device=self._device
                    )
                    for part in batch
                )
            )
            self._odds = torch.zeros(len(self._kept.pixels), device=self._device)
        start = self._added % _BATCHES_KEPT * self._size
        for kept, part in zip(self._kept, batch, strict=True):
            kept[start : start + self._size].copy_(part, non_blocking=True)
        self._odds[start : start + self._size] = _HARD_EXAMPLE_BOOST  # so that each is seen soon
        self._added += 1

    def draw(self) -> Crops:
        if self._drawn is not None:
            hardness = self._loss.of_each_crop.clamp(max=1)
            self._odds[self._drawn] = 1 + (_HARD_EXAMPLE_BOOST - 1) * hardness
        running = self._odds.cumsum(0)
        marks = torch.rand(self._size, device=self._device) * running[-1]
        filled = min(self._added, _BATCHES_KEPT) * self._size
        self._drawn = torch.searchsorted(running, marks).clamp(max=filled - 1)
        pixels, accepted = (part[self._drawn] for part in self._kept)
        return Crops(_recoloured(_nudged(pixels)), accepted)


def _nudged(crops: Tensor) -> Tensor:
    """Moved, turned and scaled a little. A third stay put, since resampling also softens them."""
    count, side = crops.shape[:2]
    moves = torch.randn(count, 2, 3, device=crops.device) * 0.03
    moves[: count // 3] = 0
    moves += torch.eye(2, 3, device=crops.device)
    grid = functional.affine_grid(moves, [count, 3, side, side], align_corners=False)
    planes = crops.permute(0, 3, 1, 2).float()
    moved = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    return moved.permute(0, 2, 3, 1)


def _recoloured(pictures: Tensor) -> Tensor:
    """Another white balance, saturation and tone curve, and a little more noise."""
    draws = torch.randn(len(pictures), 1, 1, 6, device=pictures.device)
    gains, vivid, gamma, grain = draws.tensor_split([3, 4, 5], dim=3)
    levels = pictures.float() / 255
    levels = torch.lerp(levels.mean(dim=3, keepdim=True), levels, 1 + 0.12 * vivid)
    levels = (levels * (1 + 0.04 * gains)).clamp(0, 1) ** (0.12 * gamma).exp()
    noise = torch.randn_like(levels) * (1.5 * grain.relu())
    return (levels * 255 + noise).clamp(0, 255).contiguous()
