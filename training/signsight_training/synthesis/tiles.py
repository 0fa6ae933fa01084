"""The finder's examples: pieces of scenes at the finder's scale, with more signs pasted in."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from signsight_core.detection import Box, Pixels
from signsight_core.geometry import widen
from signsight_core.labels import zone_limit_on
from signsight_core.media.resampling import PADDING_GREY, resize
from signsight_models.manifest import Manifest
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import Sign
from signsight_training.synthesis import camera
from signsight_training.synthesis.clutter import draw_clutter
from signsight_training.synthesis.materials import Materials, Scene
from signsight_training.synthesis.pasting import paste
from signsight_training.synthesis.rng import Rng
from signsight_training.synthesis.sprite import OUTLINES, Sprite

_SMALLEST_TAUGHT = 7
_SMALLEST_PLATE = 12  # any smaller, it cannot be read, and is like every window
_LIKE_NO_OTHER = {
    **{"priority_road": 3, "yield": 2, "no_entry": 1, "stop": 1, "keep_right": 1.5},
    **{"end_of_all_limits": 1, "end_of_speed_limit": 1, "road_work": 1, "no_stopping": 0.5},
}
"""Their odds. Drawn only by label, they would be lost among a hundred red rings."""


@dataclass(frozen=True)
class Tile:
    pixels: Pixels
    signs: list[Sign]
    fully_labelled: bool


class TileMaker:
    def __init__(
        self, materials: Materials, roads: Sequence[Scene], side: int, manifest: Manifest
    ) -> None:
        """Squares of `side` px from frames scaled about as the model scales them."""
        self._materials, self._roads = materials, roads
        self._side, self._long_side = side, manifest.long_side
        self._must_be_legible = manifest.reader is None  # a one-stage model names what it finds
        # A small patch shows less road than a whole frame, and would be seen again and again.
        areas = (min(scene.pixels[..., 0].size, self._long_side**2) for scene in roads)
        self._road_odds = list(itertools.accumulate(areas))
        paintable = materials.odds.keys() & materials.designer.labels
        self._rare = {label: odds for label, odds in _LIKE_NO_OTHER.items() if label in paintable}

    def tiles(self, count: int, rng: Rng) -> list[Tile]:
        materials = self._materials
        drawings = [materials.drawing(rng) for _ in range(4 + count // 3)]
        signs = [sprite for sprite in drawings if sprite.label != OTHER] or drawings
        if rare := self._rare:
            labels = rng.choices(list(rare), list(rare.values()), k=count // 7)
            signs += [materials.designer.sprite(label, rng) for label in labels]
        return [self._tile(signs, rng) for _ in range(count)]

    def _scene(self, rng: Rng) -> Scene:
        if self._roads and (rng.happens(0.75) or not self._materials.backgrounds):
            return rng.choices(self._roads, cum_weights=self._road_odds)[0]
        return rng.choice(self._materials.backgrounds)

    def _tile(self, drawings: Sequence[Sprite], rng: Rng) -> Tile:
        scene, side = self._scene(rng), self._side
        pixels, signs = _window(scene, side, self._long_side, rng)
        if not signs and rng.happens(0.08):
            pixels = camera.nightfall(pixels, rng)
        # Reducing a large frame hides its blur and compression. A small frame shows both, but then
        # its signs are promised only from a larger size. Teaching signs that are both tiny and
        # smeared makes the finder see them in foliage.
        is_small_frame = rng.happens(0.25)
        taken = [sign.box for sign in signs]
        for _ in range(rng.randint(0, 7)):  # more would drown the scene's own signs
            size = rng.log_uniform(14 if is_small_frame else 8.5, 34)
            if rng.happens(0.17):
                size = rng.log_uniform(30, side * 0.92)
            reach = size * 0.6
            x, y = _busy_place(pixels, (size * 0.35, size * 0.35), (reach, reach), rng)
            if _is_free((x - reach, y - reach, x + reach, y + reach), taken):
                taken += self._add_something(pixels, signs, (x, y), size, drawings, rng)
        pixels = camera.expose(camera.weather(pixels, rng), rng)
        if is_small_frame:
            pixels = camera.record(pixels, rng, blur=0.9)
        inside = [clipped for sign in signs if (clipped := _clip(sign, side))]
        return Tile(pixels, inside, scene.is_background)

    def _add_something(
        self,
        pixels: Pixels,
        signs: list[Sign],
        centre: tuple[float, float],
        size: float,
        drawings: Sequence[Sprite],
        rng: Rng,
    ) -> list[Box]:
        """Paste signs, or something that is not one. Returns the boxes now covered."""
        materials, put = self._materials, partial(paste, must_be_legible=self._must_be_legible)
        if rng.happens(0.1) and not signs:  # its glow and housing would spill over a sign
            return [draw_clutter(pixels, centre, min(size, 40), rng)]
        if rng.happens(0.08) and materials.backgrounds:
            return [put(pixels, _decoy(materials, rng), centre, size, rng)]
        covered: list[Box] = []
        x, y = centre
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3]) if size < 90 else 1):  # stacked on one pole
            is_real = materials.cut_outs and size < 110 and rng.happens(0.35)
            sprite = materials.cut_outs.draw(rng) if is_real else rng.choice(drawings)
            own_size = size
            if covered and rng.happens(0.45):  # about as wide as the sign above it
                sprite = materials.designer.sprite("supplementary_plate", rng)
                own_size *= rng.uniform(0.8, 1.25) / sprite.aspect**0.5
            if sprite.is_rectangle:
                own_size = max(own_size, _SMALLEST_PLATE * (0.8 if covered else 1))
            if covered:
                half = own_size / max(1, sprite.aspect) ** 0.5 / 2
                y = covered[-1][3] + half * rng.uniform(1, 1.2)
                below = x - size / 2, covered[-1][3] + 1, x + size / 2, y + half
                if not _is_free(below, [sign.box for sign in signs]):
                    break
            # A board is painted over whatever is behind it.
            around = widen((x - size / 2, y - size / 2, x + size / 2, y + size * 1.7), 0.6)
            has_room = _is_free(around, [sign.box for sign in signs]) and not sprite.is_rectangle
            on_board = has_room and rng.happens(0.15)
            box = put(pixels, sprite, (x, y), own_size, rng, on_board=on_board)
            covered.append(box)
            signs.append(Sign(box, sprite.label))
            if sprite.ring:  # datasets box a zone's ring as a limit, so both are to be found
                limit = f"speed_limit_{zone_limit_on(sprite.label)}"
                signs.append(Sign(_part(box, sprite.ring), limit))
            if on_board:
                break
        return covered


def _window(scene: Scene, side: int, long_side: int, rng: Rng) -> tuple[Pixels, list[Sign]]:
    height, width = scene.pixels.shape[:2]
    zoom = rng.log_uniform(0.75, 1.5) if rng.happens(0.8) else rng.log_uniform(1.5, 4)
    scale_y = min(1, long_side / max(height, width)) * zoom
    for x1, y1, x2, y2 in (sign.box for sign in scene.source.signs):
        scale_y = min(scale_y, side * rng.uniform(0.5, 0.9) / max(x2 - x1, y2 - y1, 1))
    scale_x = scale_y * (rng.uniform(0.55, 1) if rng.happens(0.25) else 1)
    wide, tall = min(width, round(side / scale_x)), min(height, round(side / scale_y))
    if scene.source.signs and rng.happens(0.62):
        x1, y1, x2, y2 = rng.choice(scene.source.signs).box
        x = (x1 + x2) / 2 + rng.uniform(-0.4, 0.4) * wide
        y = (y1 + y2) / 2 + rng.uniform(-0.4, 0.4) * tall
    else:
        x, y = _busy_place(scene.pixels, (0, 0), (wide / 2, tall / 2), rng)
    left = min(max(0, round(x - wide / 2)), width - wide)
    top = min(max(0, round(y - tall / 2)), height - tall)
    size = min(side, max(1, round(wide * scale_x))), min(side, max(1, round(tall * scale_y)))
    pixels = np.full((side, side, 3), PADDING_GREY, np.uint8)
    pixels[: size[1], : size[0]] = resize(scene.pixels[top : top + tall, left : left + wide], *size)
    scale_x, scale_y = size[0] / wide, size[1] / tall
    signs = []
    for sign in scene.source.signs:
        x1, y1, x2, y2 = sign.box
        box = (
            (x1 - left) * scale_x,
            (y1 - top) * scale_y,
            (x2 - left) * scale_x,
            (y2 - top) * scale_y,
        )
        if not _is_free(box, [(0, 0, side, side)]):
            signs.append(Sign(box, sign.label))
    return pixels, signs


def _busy_place(
    pixels: Pixels, margins: tuple[float, float], reach: tuple[float, float], rng: Rng
) -> tuple[float, float]:
    """The busiest of a few places. Signs stand among trees and houses, and sky teaches little."""
    height, width = pixels.shape[:2]

    def detail(place: tuple[float, float]) -> float:
        left, top = (max(0, int(at - by)) for at, by in zip(place, reach, strict=True))
        step = 1 + int(min(reach) / 12)
        patch = pixels[top : int(place[1] + reach[1]) + 1 : step, :, 1]
        levels = np.sqrt(patch[:, left : int(place[0] + reach[0]) + 1 : step], dtype=np.float32)
        return float(np.abs(np.diff(levels)).sum() / levels.size)

    places = [
        (rng.uniform(margins[0], width - margins[0]), rng.uniform(margins[1], height - margins[1]))
        for _ in range(rng.choice([1, 2, 4]))
    ]
    return max(places, key=detail)


def _part(box: Box, shares: Box) -> Box:
    x, y, width, height = box[0], box[1], box[2] - box[0], box[3] - box[1]
    left, top, right, bottom = shares
    return x + left * width, y + top * height, x + right * width, y + bottom * height


def _decoy(materials: Materials, rng: Rng) -> Sprite:
    """Scenery cut to a sign's shape, so that the seam of a paste is no clue."""
    scenery = rng.choice(materials.backgrounds).pixels
    side = min(rng.randint(24, 64), *scenery.shape[:2])
    x, y = rng.randint(0, scenery.shape[1] - side), rng.randint(0, scenery.shape[0] - side)
    outline = rng.choice(list(OUTLINES))
    return Sprite.cut_out(scenery, (x, y, x + side, y + side), outline, OTHER)


def _is_free(box: Box, taken: list[Box]) -> bool:
    x1, y1, x2, y2 = box
    return not any(x1 < t[2] and t[0] < x2 and y1 < t[3] and t[1] < y2 for t in taken)


def _clip(sign: Sign, side: int) -> Sign | None:
    x1, y1, x2, y2 = sign.box
    box = max(0, x1), max(0, y1), min(side, x2), min(side, y2)
    width, height = box[2] - box[0], box[3] - box[1]
    if min(width, height) < 2 or max(width, height) < _SMALLEST_TAUGHT:
        return None
    return Sign(box, sign.label) if width * height >= 0.55 * (x2 - x1) * (y2 - y1) else None
