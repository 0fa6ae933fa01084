"""The reader's examples: crops as the cascade would cut them, boxed a little off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from signsight_core.detection import Box, Pixels
from signsight_core.geometry import widen
from signsight_core.media.resampling import cut_crop, resize
from signsight_models.manifest import ReaderSpec
from signsight_training.catalogue import MIRRORED, OTHER
from signsight_training.synthesis import camera
from signsight_training.synthesis.clutter import draw_clutter
from signsight_training.synthesis.designs import frames, paints
from signsight_training.synthesis.designs.plates import worded_diamond
from signsight_training.synthesis.doodles import UNNAMED
from signsight_training.synthesis.materials import (
    SMALLEST_READABLE,
    Materials,
    Shelf,
    photo_importance,
)
from signsight_training.synthesis.pasting import paste
from signsight_training.synthesis.photos import Photo
from signsight_training.synthesis.renumbering import renumbered
from signsight_training.synthesis.rng import Rng
from signsight_training.synthesis.sprite import OUTLINES, Sprite

_DRAWINGS = 32
"""Beside the weights of the other kinds. Each drawing gives two examples."""
_TRIANGLE_IN_A_SQUARE = ("pedestrian_crossing", "cycle_crossing", "speed_bump_square")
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
        model_labelled: Sequence[Photo] = (),
    ) -> None:
        self._materials, self._false_alarms = materials, false_alarms
        self._model_labelled = Shelf(model_labelled, photo_importance, balance=0.5)
        self._side, self._margin = spec.side, spec.margin
        self._everything = frozenset([*materials.labels, OTHER])
        self._scenery = materials.backgrounds or materials.scenes
        offers = [
            (self._photo, 17 * bool(materials.photos)),
            (self._model_labelled_photo, 5 * bool(model_labelled)),
            (self._cut_out, 5 * bool(materials.cut_outs)),
            (self._renumbered, 5 * bool(materials.blanks)),
            (self._false_alarm, 9 * bool(false_alarms)),
            (self._clutter, 2),
            (self._nothing, 4),
            (self._fragment, 3),
            (self._board, 1),
            (self._pair, 2),
            (self._blank, 2),
        ]
        self._makers = [maker for maker, weight in offers for _ in range(weight)]

    def examples(self, rng: Rng) -> Iterator[Example]:
        while True:
            if rng.randrange(len(self._makers) + _DRAWINGS) < _DRAWINGS:
                sprite = self._materials.drawing(rng)  # as costly to design as to photograph
                yield self._pasted(sprite, rng)
                yield self._pasted(sprite, rng)
            else:
                yield rng.choice(self._makers)(rng)

    def _cut_out(self, rng: Rng) -> Example:
        return self._pasted(self._materials.cut_outs.draw(rng), rng)

    def _pasted(self, sprite: Sprite, rng: Rng) -> Example:
        # A plate's lettering is smaller than a round sign's, and unreadable sooner.
        size = rng.log_uniform(SMALLEST_READABLE + (7 if sprite.is_rectangle else 3), 76)
        mirror = sprite.label in MIRRORED and not sprite.is_rectangle and rng.happens(0.3)
        mirror |= sprite.label == "chevron" and rng.happens(0.5)
        patch, centre = self._patch(size * max(1, sprite.aspect) ** 0.5, rng)
        if rng.happens(0.25):  # its neighbour on the pole
            neighbour = self._neighbour(sprite, rng)
            apart = size * (0.55 + 0.5 / max(1, neighbour.aspect) ** 0.5) * rng.choice([-1, 1])
            paste(patch, neighbour, (centre[0], centre[1] + apart), size, rng)
        on_board = not sprite.is_rectangle and rng.happens(0.1)
        box = paste(patch, sprite, centre, size, rng, mirror=mirror, on_board=on_board)
        blur = size / (38 if sprite.is_rectangle else 32) if sprite.drawn else size / 60
        label = MIRRORED[sprite.label] if mirror else sprite.label
        accepted = frozenset([label])
        if label == UNNAMED:  # whatever the teacher says, but for a sign that the user has renamed
            accepted = self._everything - self._materials.renamed
        if label in _TRIANGLE_IN_A_SQUARE and rng.happens(0.1):
            box = widen(box, -rng.uniform(0.05, 0.15))  # the triangle alone is no warning sign
            accepted |= {OTHER}
        return Example(self._shoot(patch, box, blur, rng), accepted)

    def _neighbour(self, sprite: Sprite, rng: Rng) -> Sprite:
        if rng.happens(0.3):
            return self._materials.designer.sprite("supplementary_plate", rng)
        return self._materials.cut_outs.draw(rng) if self._materials.cut_outs else sprite

    def _renumbered(self, rng: Rng) -> Example:
        blank, kit = self._materials.blanks.draw(rng), self._materials.designer.kit(rng)
        photo, accepted = renumbered(blank, self._everything, kit)
        if photo.pixels.shape[2] == 3:
            return Example(self._reshoot(photo, rng, mirror=False), accepted)
        face = Sprite.from_rgba(photo.pixels, photo.label, drawn=True)
        return Example(self._pasted(face, rng).pixels, accepted)

    def _model_labelled_photo(self, rng: Rng) -> Example:
        return self._rephotographed(self._model_labelled.draw(rng), rng)

    def _photo(self, rng: Rng) -> Example:
        return self._rephotographed(self._materials.photos.draw(rng), rng)

    def _rephotographed(self, photo: Photo, rng: Rng) -> Example:
        mirror = photo.label in MIRRORED and rng.happens(0.3)
        label = MIRRORED[photo.label] if mirror else photo.label
        return Example(self._reshoot(photo, rng, mirror=mirror), frozenset([label]))

    def _false_alarm(self, rng: Rng) -> Example:
        alarm = rng.choice(self._false_alarms)
        accepted = (self._everything - alarm.ruled_out) | {OTHER}
        return Example(self._reshoot(alarm.photo, rng, mirror=False), accepted)

    def _clutter(self, rng: Rng) -> Example:
        size = rng.log_uniform(10, 50)
        patch, centre = self._patch(size, rng, night=0.5)
        box = draw_clutter(patch, centre, size, rng)
        return Example(self._shoot(patch, box, size / 20, rng), frozenset([OTHER]))

    def _nothing(self, rng: Rng) -> Example:
        size = rng.log_uniform(12, 64)
        # At any scale: a face that fills a photo is also a round thing with a mark in it.
        patch, (x, y) = self._patch(size, rng, zoom_out=rng.log_uniform(1, 12))
        box = x - size / 2, y - size / 2, x + size / 2, y + size / 2
        return Example(self._shoot(patch, box, 1, rng), frozenset([OTHER]))

    def _blank(self, rng: Rng) -> Example:
        """A sign's outline and no more: its back, or a face too far off to show its mark."""
        grey = rng.randint(90, 200)
        plate = np.full((48, 48, 3), grey, np.uint8)
        if rng.happens(0.35):
            plate[:] = rng.choice(_BLANK_PAINTS)
        else:
            plate[:, 22:26] = grey * rng.uniform(0.5, 1.25)  # the pole
            for row in rng.choice([(), (12, 33)]):  # its rails
                plate[row : row + 3] = grey * rng.uniform(0.6, 1.25)
        outline = rng.choice(list(OUTLINES))
        return self._pasted(Sprite.cut_out(plate, (0, 0, 48, 48), outline, OTHER), rng)

    def _board(self, rng: Rng) -> Example:
        """A panel with a sign on it. The sign's own box is the one to report."""
        sign = self._materials.drawing(rng)
        if sign.is_rectangle or sign.label == "no_entry":
            return self._nothing(rng)
        ground = rng.choice([paints.yellow(rng), paints.lime(rng), paints.WHITE, paints.blue(rng)])
        board = frames.plate(rng, rng.uniform(0.6, 1.3), ground, rng.choice([None, paints.BLACK]))
        board.place(sign.levels[0], (0.5, rng.uniform(0.35, 0.55)), (rng.uniform(0.45, 0.68),) * 2)
        return self._pasted(Sprite.from_rgba(board.pixels(), OTHER, drawn=True), rng)

    def _pair(self, rng: Rng) -> Example:
        """Two signs on one pole, in one box. Against a pale sky, they pass for a zone's plate."""
        size, designer = rng.log_uniform(10, 30), self._materials.designer
        patch, (x, y) = self._patch(2.2 * size, rng)
        if rng.happens(0.5):
            patch[:] = rng.randint(170, 230), rng.randint(200, 240), rng.randint(210, 250)
        limit = designer.sprite(f"speed_limit_{rng.choice([20, 30, 30, 40, 50, 70])}", rng)
        signs = rng.sample([limit, self._materials.drawing(rng)], 2)
        if any(sign.is_rectangle for sign in signs):  # a plate may well say ZONE
            return self._nothing(rng)
        upper, lower = (
            paste(patch, sign, (x, y + side * size * 0.52), size, rng)
            for sign, side in zip(signs, (-1, 1), strict=True)
        )
        margin = size * rng.uniform(0, 0.4)
        box = min(upper[0], lower[0]) - margin, upper[1], max(upper[2], lower[2]) + margin, lower[3]
        return Example(self._shoot(patch, box, size / 25, rng), frozenset([OTHER]))

    def _fragment(self, rng: Rng) -> Example:
        """Part of a sign. Half of a 130 must not be read as a 30."""
        patch, centre = self._patch(72, rng)
        x1, y1, x2, y2 = paste(patch, self._materials.drawing(rng), centre, 72, rng)
        part = rng.uniform(0.25, 0.55)
        width, height = (x2 - x1) * part, (y2 - y1) * rng.choice([part, part, 0.8])
        x, y = rng.uniform(x1, x2 - width), rng.uniform(y1, y2 - height)
        if rng.happens(0.25):  # the lower half of a diamond has a give-way sign's outline
            patch, centre = self._patch(72, rng)
            diamond = worded_diamond(self._materials.designer.kit(rng), "BUMP").pixels()
            x, top, x2, y2 = paste(
                patch, Sprite.from_rgba(diamond, OTHER, drawn=True), centre, 72, rng
            )
            y = top + (y2 - top) * rng.uniform(0.4, 0.6)
            width, height = x2 - x, y2 - y
        box = x, y, x + width, y + height
        return Example(self._shoot(patch, box, 1.5, rng), frozenset([OTHER]))

    def _patch(
        self, size: float, rng: Rng, night: float = 0.08, zoom_out: float = 1
    ) -> tuple[Pixels, tuple[float, float]]:
        scenery = rng.choice(self._scenery).pixels
        side = round(size * 1.6) + 4
        span = min(round(side * rng.uniform(0.7, 2) * zoom_out), *scenery.shape[:2])
        top = rng.randint(0, scenery.shape[0] - span)
        left = rng.randint(0, scenery.shape[1] - span)
        patch = resize(scenery[top : top + span, left : left + span], side, side)
        if rng.happens(night):
            patch = camera.nightfall(patch, rng)
        return patch, (side / 2 + rng.uniform(-2, 2), side / 2 + rng.uniform(-2, 2))

    def _reshoot(self, photo: Photo, rng: Rng, *, mirror: bool) -> Pixels:
        """The same photograph from further away, tilted, through another camera."""
        x1, y1, x2, y2 = photo.box
        size = max(x2 - x1, y2 - y1)
        scale = min(1, 80 / size)
        if rng.happens(0.4):
            scale = min(scale, rng.uniform(18, 60) / size)
        squeeze = max(rng.uniform(0.55, 1), min(1, 16 / size / scale)) if rng.happens(0.2) else 1
        height, width = photo.pixels.shape[:2]
        wide, tall = max(1, round(width * scale * squeeze)), max(1, round(height * scale))
        pixels = resize(photo.pixels, wide, tall)
        x1, y1, x2, y2 = (
            x1 * wide / width,
            y1 * tall / height,
            x2 * wide / width,
            y2 * tall / height,
        )
        if rng.happens(0.5):
            turn = cv2.getRotationMatrix2D(((x1 + x2) / 2, (y1 + y2) / 2), rng.gauss(0, 4), 1)
            pixels = cast(
                Pixels, cv2.warpAffine(pixels, turn, (wide, tall), borderMode=cv2.BORDER_REPLICATE)
            )
        if mirror:
            pixels, x1, x2 = np.ascontiguousarray(pixels[:, ::-1]), wide - x2, wide - x1
        blur = size * scale / 60 if rng.happens(0.55) else None
        return self._shoot(pixels, (x1, y1, x2, y2), blur, rng)

    def _shoot(self, patch: Pixels, box: Box, blur: float | None, rng: Rng) -> Pixels:
        patch = camera.expose(camera.weather(patch, rng), rng)
        if blur is not None:
            patch = camera.record(patch, rng, blur)
        x1, y1, x2, y2 = box
        slack = rng.choice([0.025, 0.045, 0.07])
        margin = self._margin + (rng.uniform(0, 0.14) if rng.happens(0.12) else 0)
        left, top, right, bottom = (margin + rng.gauss(0, slack) for _ in range(4))
        width, height = x2 - x1, y2 - y1
        loose = x1 - left * width, y1 - top * height, x2 + right * width, y2 + bottom * height
        return cut_crop(patch, loose, self._side)
