"""A corpus, decoded and sorted for drawing from."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from signsight_core.detection import Pixels
from signsight_core.media.pictures import read_picture
from signsight_models.manifest import Manifest
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import Corpus, DatasetError, Picture
from signsight_training.recipe import Recipe
from signsight_training.synthesis.artwork import read_drawing, read_face
from signsight_training.synthesis.designs.designer import Designer
from signsight_training.synthesis.doodles import UNNAMED, doodle
from signsight_training.synthesis.importance import importance
from signsight_training.synthesis.photos import Photo
from signsight_training.synthesis.renumbering import blanks_of
from signsight_training.synthesis.rng import Rng
from signsight_training.synthesis.sprite import Sprite

SMALLEST_READABLE = 13
_FACES_SHARE = 0.15
_DOODLES_SHARE = 0.6
"""Each beside the designed signs, which count as 1."""


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    source: Picture

    @property
    def is_background(self) -> bool:
        return OTHER in self.source.covers and not self.source.signs


class _Labelled(Protocol):
    @property
    def label(self) -> str: ...


Item = TypeVar("Item", bound=_Labelled)


class Shelf(Generic[Item]):
    """Draws a label first and then an example, so that rare signs are seen often enough."""

    def __init__(
        self, items: Iterable[Item], weight: Callable[[str], float], balance: float
    ) -> None:
        """`balance` runs from 0 (by frequency) to 1 (evenly)."""
        by_label = defaultdict(list)
        for item in items:
            by_label[item.label].append(item)
        self._groups = list(by_label.values())
        self._odds = list(
            itertools.accumulate(
                len(group) ** (1 - balance) * weight(label) for label, group in by_label.items()
            )
        )

    def __bool__(self) -> bool:
        return bool(self._groups)

    def draw(self, rng: Rng) -> Item:
        return rng.choice(rng.choices(self._groups, cum_weights=self._odds)[0])


def photo_importance(label: str) -> float:
    return 2.5 if label == OTHER else max(1, importance(label))


class Materials:
    def __init__(
        self, corpus: Corpus, recipe: Recipe, manifest: Manifest, threads: int = 1
    ) -> None:
        if not corpus.scenes:
            raise DatasetError("training needs whole scenes or backgrounds, not only crops")
        self.labels, self.renamed = manifest.labels, frozenset(corpus.renamed)
        with ThreadPoolExecutor(threads) as pool:
            self.scenes = list(pool.map(_decoded, corpus.scenes))
            crops = list(pool.map(_decoded, corpus.crops))
            drawings = [each for each in pool.map(read_drawing, corpus.artwork) if each]
        self.backgrounds = [scene for scene in self.scenes if scene.is_background]
        self.roads = [scene for scene in self.scenes if not scene.is_background]

        boxed = (
            Photo.around(picture.pixels, sign.box, sign.label)
            for picture in self.roads + crops
            for sign in picture.source.signs
            if sign.label
        )
        photos = [photo for photo in boxed if max(photo.sides) >= SMALLEST_READABLE]
        self.photos = Shelf(photos, photo_importance, balance=0.5)
        cut_outs = (sprite for photo in photos if (sprite := photo.cut_out()))
        self.cut_outs = Shelf(cut_outs, photo_importance, balance=0.6)

        faces = [(read_face(face), face.label) for face in corpus.faces]
        self._faces: dict[str, list[Sprite]] = defaultdict(list)
        for rgba, label in faces:
            self._faces[label].append(Sprite.from_rgba(rgba, label, drawn=True))
        whole = [Photo(rgba, (0, 0, rgba.shape[1], rgba.shape[0]), label) for rgba, label in faces]
        self.blanks = Shelf(blanks_of(photos + whole), photo_importance, balance=0.7)

        self.designer = Designer(drawings, corpus.fonts)
        self.odds = self._odds(corpus, recipe)
        """How often each label is drawn."""

    def drawing(self, rng: Rng) -> Sprite:
        """A new one each time, but for the user's own faces."""
        label = rng.choices(list(self.odds), list(self.odds.values()))[0]
        if label == UNNAMED:
            return doodle(rng)
        if label in self._faces and (label not in self.designer.labels or rng.happens(0.7)):
            return rng.choice(self._faces[label])
        return self.designer.sprite(label, rng)

    def _odds(self, corpus: Corpus, recipe: Recipe) -> dict[str, float]:
        odds = {
            label: importance(label) * (1 if label in (*self.labels, OTHER) else 0.1)
            for label in (*self.designer.labels, OTHER)
            if label not in corpus.renamed
        }
        if not corpus.artwork:  # what is left of them is only boards and shapes
            odds[OTHER] /= 4
        designed = sum(odds.values())
        for label in self._faces:
            share = designed * _FACES_SHARE / np.sqrt(len(self._faces))
            odds[label] = odds.get(label, 0) + share
        if recipe.distils:
            odds[UNNAMED] = designed * _DOODLES_SHARE
        return odds


def _decoded(picture: Picture) -> Scene:
    return Scene(read_picture(picture.path), picture)
