"""The reader's examples: crops as the cascade would cut them, boxed a little off."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from signsight_core.detection import Box, Pixels
from signsight_core.geometry import widen
from signsight_core.media.resampling import cut_crop, resize
from signsight_models.manifest import ReaderSpec
from signsight_training.catalogue import LABELS, MIRRORED, OTHER
from signsight_training.synthesis import camera
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.clutter import draw_clutter
from signsight_training.synthesis.doodles import UNNAMED
from signsight_training.synthesis.materials import SMALLEST_READABLE, Materials, Photo
from signsight_training.synthesis.pasting import paste
from signsight_training.synthesis.sprite import OUTLINES, Sprite

_BLANK_PAINTS = ((250, 205, 20), (250, 150, 20), (240, 240, 90), (20, 70, 170), (200, 30, 30))


@dataclass(frozen=True)
class FalseAlarm:
    """Something that the finder boxed and no label explains."""

    photo: Photo
    ruled_out: frozenset[str]
    """Its dataset would have boxed these. It may still be another sign."""


@dataclass(frozen=True)
class Example:
    pixels: Pixels
    accepted: frozenset[str]
    """The answers that count as right."""


class CropMaker:
    def __init__(
        self,
        materials: Materials,
        spec: ReaderSpec,
        false_alarms: Sequence[FalseAlarm] = (),
        misread: Sequence[Sprite] = (),
    ) -> None:
        self._materials, self._false_alarms = materials, false_alarms
        self._misread = [sprite for sprite in misread if sprite.label != UNNAMED]
        self._side, self._margin = spec.side, spec.margin
        self._everything = frozenset([*materials.labels, OTHER])
        self._scenery = materials.backgrounds or materials.scenes
        offers = [
            (self._drawing, 42),
            (self._misread_drawing, 7 * bool(self._misread)),
            (self._photo, 24 * bool(materials.photos)),
            (self._cut_out, 11 * bool(materials.cut_outs)),
            (self._false_alarm, 9 * bool(false_alarms)),
            (self._clutter, 4),
            (self._nothing, 3),
            (self._fragment, 3),
            (self._blank, 3),
        ]
        self._makers = [maker for maker, weight in offers for _ in range(weight)]

    def make(self, chance: Chance) -> Example:
        return chance.choice(self._makers)(chance)

    def _drawing(self, chance: Chance) -> Example:
        return self.pasted(self._materials.drawings.draw(chance), chance)

    def _misread_drawing(self, chance: Chance) -> Example:
        return self.pasted(chance.choice(self._misread), chance)

    def _cut_out(self, chance: Chance) -> Example:
        return self.pasted(self._materials.cut_outs.draw(chance), chance)

    def pasted(self, sprite: Sprite, chance: Chance) -> Example:
        size = chance.log_uniform(SMALLEST_READABLE + 2, 72)
        mirror = sprite.label in MIRRORED and chance.happens(0.3)
        patch, centre = self._patch(size, chance)
        if chance.happens(0.15):  # its neighbour on the pole
            beside = centre[0], centre[1] + size * chance.choice([-1.05, 1.05])
            paste(patch, self._materials.drawings.draw(chance), beside, size, chance)
        box = paste(patch, sprite, centre, size, chance, mirror=mirror)
        blur = size / 27 if sprite.drawn else size / 60
        if sprite.is_rectangle and sprite.label == OTHER and chance.happens(0.3):
            box = widen(box, -chance.uniform(0.05, 0.15))  # as on a blue square's white triangle
        label = MIRRORED[sprite.label] if mirror else sprite.label
        accepted = [*LABELS, OTHER] if label == UNNAMED else [label]
        return Example(self._shoot(patch, box, blur, chance), frozenset(accepted))

    def _photo(self, chance: Chance) -> Example:
        photo = self._materials.photos.draw(chance)
        mirror = photo.label in MIRRORED and chance.happens(0.3)
        label = MIRRORED[photo.label] if mirror else photo.label
        return Example(self._reshoot(photo, chance, mirror=mirror), frozenset([label]))

    def _false_alarm(self, chance: Chance) -> Example:
        alarm = chance.choice(self._false_alarms)
        accepted = (self._everything - alarm.ruled_out) | {OTHER}
        return Example(self._reshoot(alarm.photo, chance, mirror=False), accepted)

    def _clutter(self, chance: Chance) -> Example:
        size = chance.log_uniform(10, 50)
        patch, centre = self._patch(size, chance, night=0.5)
        box = draw_clutter(patch, centre, size, chance)
        return Example(self._shoot(patch, box, size / 20, chance), frozenset([OTHER]))

    def _nothing(self, chance: Chance) -> Example:
        size = chance.log_uniform(12, 64)
        # At any scale: a face that fills a photo is also a round thing with a mark in it.
        patch, (x, y) = self._patch(size, chance, zoom_out=chance.log_uniform(1, 12))
        box = x - size / 2, y - size / 2, x + size / 2, y + size / 2
        return Example(self._shoot(patch, box, 1, chance), frozenset([OTHER]))

    def _blank(self, chance: Chance) -> Example:
        """A sign's outline and no more: its back, or a face too far off to show its mark."""
        grey = chance.randint(90, 200)
        plate = np.full((48, 48, 3), grey, np.uint8)
        if chance.happens(0.35):
            plate[:] = chance.choice(_BLANK_PAINTS)
        else:
            plate[:, 22:26] = grey * chance.uniform(0.5, 1.25)  # the pole
            for row in chance.choice([(), (12, 33)]):  # its rails
                plate[row : row + 3] = grey * chance.uniform(0.6, 1.25)
        outline = chance.choice(list(OUTLINES))
        return self.pasted(Sprite.cut_out(plate, (0, 0, 48, 48), outline, OTHER), chance)

    def _fragment(self, chance: Chance) -> Example:
        """Part of a sign. Half of a 130 must not be read as a 30."""
        patch, centre = self._patch(72, chance)
        x1, y1, x2, y2 = paste(patch, self._materials.drawings.draw(chance), centre, 72, chance)
        part = chance.uniform(0.25, 0.55)
        width, height = (x2 - x1) * part, (y2 - y1) * chance.choice([part, part, 0.8])
        x, y = chance.uniform(x1, x2 - width), chance.uniform(y1, y2 - height)
        box = x, y, x + width, y + height
        return Example(self._shoot(patch, box, 1.5, chance), frozenset([OTHER]))

    def _patch(
        self, size: float, chance: Chance, night: float = 0.08, zoom_out: float = 1
    ) -> tuple[Pixels, tuple[float, float]]:
        scenery = chance.choice(self._scenery).pixels
        side = round(size * 1.6) + 4
        span = min(round(side * chance.uniform(0.7, 2) * zoom_out), *scenery.shape[:2])
        top = chance.randint(0, scenery.shape[0] - span)
        left = chance.randint(0, scenery.shape[1] - span)
        patch = resize(scenery[top : top + span, left : left + span], side, side)
        if chance.happens(night):
            patch = camera.nightfall(patch, chance)
        return patch, (side / 2 + chance.uniform(-2, 2), side / 2 + chance.uniform(-2, 2))

    def _reshoot(self, photo: Photo, chance: Chance, *, mirror: bool) -> Pixels:
        """The same photograph from further away, tilted, through another camera."""
        x1, y1, x2, y2 = photo.box
        size = max(x2 - x1, y2 - y1)
        scale = min(1, 80 / size)
        if chance.happens(0.4):
            scale = min(scale, chance.uniform(18, 60) / size)
        squeeze = (
            max(chance.uniform(0.55, 1), min(1, 16 / size / scale)) if chance.happens(0.2) else 1
        )
        height, width = photo.pixels.shape[:2]
        wide, tall = max(1, round(width * scale * squeeze)), max(1, round(height * scale))
        pixels = resize(photo.pixels, wide, tall)
        x1, y1, x2, y2 = (
            x1 * wide / width,
            y1 * tall / height,
            x2 * wide / width,
            y2 * tall / height,
        )
        if chance.happens(0.5):
            turn = cv2.getRotationMatrix2D(((x1 + x2) / 2, (y1 + y2) / 2), chance.gauss(0, 4), 1)
            pixels = cast(
                Pixels, cv2.warpAffine(pixels, turn, (wide, tall), borderMode=cv2.BORDER_REPLICATE)
            )
        if mirror:
            pixels, x1, x2 = np.ascontiguousarray(pixels[:, ::-1]), wide - x2, wide - x1
        blur = size * scale / 60 if chance.happens(0.55) else None
        return self._shoot(pixels, (x1, y1, x2, y2), blur, chance)

    def _shoot(self, patch: Pixels, box: Box, blur: float | None, chance: Chance) -> Pixels:
        patch = camera.expose(camera.weather(patch, chance), chance)
        if blur is not None:
            patch = camera.record(patch, chance, blur)
        x1, y1, x2, y2 = box
        slack = chance.choice([0.025, 0.045, 0.07])
        left, top, right, bottom = (self._margin + chance.gauss(0, slack) for _ in range(4))
        width, height = x2 - x1, y2 - y1
        loose = x1 - left * width, y1 - top * height, x2 + right * width, y2 + bottom * height
        return cut_crop(patch, loose, self._side)
