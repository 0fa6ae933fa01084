"""A corpus, decoded and sorted for drawing from."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from signsight_core.detection import Box, Pixels
from signsight_core.media.pictures import read_picture
from signsight_models.manifest import Manifest
from signsight_training.catalogue import LABELS, OTHER, outline_of
from signsight_training.datasets.corpus import Corpus, DatasetError, Picture
from signsight_training.recipe import Recipe
from signsight_training.synthesis.artwork import sprite_of, sprites_from
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.doodles import UNNAMED, doodles
from signsight_training.synthesis.lettering import lettered_signs
from signsight_training.synthesis.sprite import Sprite

SMALLEST_READABLE = 13
_SMALLEST_TO_CUT_OUT = 22
_VARIANTS_A_TYPEFACE = 12
_DOODLES = 1500


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    source: Picture

    @property
    def is_background(self) -> bool:
        return OTHER in self.source.covers and not self.source.signs


@dataclass(frozen=True)
class Photo:
    """A box in a real picture, with its surroundings."""

    pixels: Pixels
    box: Box
    label: str

    @classmethod
    def around(cls, picture: Pixels, box: Box, label: str) -> "Photo":
        x1, y1, x2, y2 = box
        reach = max(x2 - x1, y2 - y1) * 0.5
        left, top = max(0, int(x1 - reach)), max(0, int(y1 - reach))
        pixels = picture[top : int(y2 + reach) + 1, left : int(x2 + reach) + 1].copy()
        return cls(pixels, (x1 - left, y1 - top, x2 - left, y2 - top), label)


class _Labelled(Protocol):
    @property
    def label(self) -> str: ...


Item = TypeVar("Item", bound=_Labelled)


class Shelf(Generic[Item]):
    """Draws a label first and then an example, so that rare signs are seen often enough."""

    def __init__(
        self, items: Iterable[Item], importance: Mapping[str, float], balance: float
    ) -> None:
        """`balance` runs from 0 (by frequency) to 1 (evenly)."""
        items = list(items)
        self.items = list({id(item): item for item in items}.values())
        by_label = defaultdict(list)
        for item in items:
            by_label[item.label].append(item)
        self._groups = list(by_label.values())
        self._odds = list(
            itertools.accumulate(
                len(group) ** (1 - balance) * importance.get(label, 1)
                for label, group in by_label.items()
            )
        )

    def __bool__(self) -> bool:
        return bool(self._groups)

    def draw(self, chance: Chance) -> Item:
        return chance.choice(chance.choices(self._groups, cum_weights=self._odds)[0])


def _importance(label: str, manifest: Manifest) -> float:
    if label in manifest.default_signs:
        return 2.5 if label in LABELS else 6  # a user's own sign has few pictures to go on
    if label.startswith("speed_limit_"):
        return 2 if label.endswith("0") else 0.6
    return 1


class Materials:
    def __init__(self, corpus: Corpus, recipe: Recipe, manifest: Manifest) -> None:
        if not corpus.scenes:
            raise DatasetError("training needs whole scenes or backgrounds, not only crops")
        self.labels = manifest.labels
        importance = {label: _importance(label, manifest) for label in manifest.labels}
        self.scenes = [Scene(read_picture(scene.path), scene) for scene in corpus.scenes]
        self.backgrounds = [scene for scene in self.scenes if scene.is_background]
        self.roads = [scene for scene in self.scenes if not scene.is_background]

        pictures = self.roads + [Scene(read_picture(crop.path), crop) for crop in corpus.crops]
        photos = [
            Photo.around(picture.pixels, sign.box, sign.label)
            for picture in pictures
            for sign in picture.source.signs
            if sign.label and _sides(sign.box).max() >= SMALLEST_READABLE
        ]
        self.photos = Shelf(photos, importance | {OTHER: 2.5}, balance=0.5)
        self.cut_outs = Shelf(
            (
                Sprite.cut_out(photo.pixels, photo.box, outline_of(photo.label), photo.label)
                for photo in photos
                if _can_cut_out(photo)
            ),
            importance,
            balance=0.6,
        )

        drawn = [sprite for drawing in corpus.artwork for sprite in sprites_from(drawing)]
        drawn += map(sprite_of, corpus.faces)
        lettered_each = min(
            recipe.lettered_variants, _VARIANTS_A_TYPEFACE * (1 + len(corpus.fonts))
        )
        lettered = lettered_signs(corpus.fonts, Chance(recipe.seed), lettered_each)
        # Official artwork would otherwise drown among the lettered variants.
        official = [sprite for sprite in drawn if sprite.label != OTHER] * (1 + lettered_each // 30)
        others = [sprite for sprite in drawn if sprite.label == OTHER]
        # The teacher would give a doodle our name for its sign, and not the user's.
        unnamed = doodles(Chance(recipe.seed), _DOODLES * (recipe.remembers and not corpus.renamed))
        importance |= {OTHER: 26 if others else 4, UNNAMED: 50}
        sprites = official + others + lettered + unnamed
        self.drawings = Shelf(
            (sprite for sprite in sprites if sprite.label not in corpus.renamed),
            importance,
            balance=1,
        )


def _sides(box: Box) -> np.ndarray:
    return np.subtract(box[2:], box[:2])


def _can_cut_out(photo: Photo) -> bool:
    # A box that is the whole picture only says that the sign is somewhere inside.
    is_exact = min(photo.box[:2]) > 0
    return photo.label in LABELS and is_exact and _sides(photo.box).min() >= _SMALLEST_TO_CUT_OUT
