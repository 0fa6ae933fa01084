"""The finder's examples: pieces of scenes at the finder's scale, with more signs pasted in."""

from dataclasses import dataclass

import numpy as np

from signsight_core.detection import Box, Pixels
from signsight_core.media.resampling import PADDING_GREY, resize
from signsight_training.catalogue import OTHER, outline_of
from signsight_training.datasets.corpus import Sign
from signsight_training.synthesis import camera
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.clutter import draw_clutter
from signsight_training.synthesis.materials import Materials, Scene
from signsight_training.synthesis.pasting import paste
from signsight_training.synthesis.sprite import Sprite

_SMALLEST_TAUGHT = 7


@dataclass(frozen=True)
class Tile:
    pixels: Pixels
    signs: list[Sign]
    fully_labelled: bool


def make_tile(materials: Materials, side: int, long_side: int, chance: Chance) -> Tile:
    """A square of `side` px from a frame scaled to about `long_side`."""
    use_road = materials.roads and (chance.happens(0.75) or not materials.backgrounds)
    scene = chance.choice(materials.roads if use_road else materials.backgrounds)
    pixels, signs = _window(scene, side, long_side, chance)
    if not signs and chance.happens(0.08):
        pixels = camera.nightfall(pixels, chance)
    # Reducing a large frame hides its blur and compression. A small frame shows both, but then
    # its signs are promised only from a larger size. Teaching signs that are both tiny and
    # smeared makes the finder see them in foliage.
    is_small_frame = chance.happens(0.25)
    taken = [sign.box for sign in signs]
    for _ in range(chance.randint(0, 5)):  # more would drown the scene's own signs
        size = chance.log_uniform(14 if is_small_frame else 8.5, 34)
        if chance.happens(0.2):
            size = chance.log_uniform(30, side * 0.92)
        x, y = (chance.uniform(size * 0.35, side - size * 0.35) for _ in range(2))
        reach = size * 0.6
        if _is_free((x - reach, y - reach, x + reach, y + reach), taken):
            taken += _add_something(pixels, signs, (x, y), size, materials, chance)
    pixels = camera.expose(camera.weather(pixels, chance), chance)
    if is_small_frame:
        pixels = camera.record(pixels, chance, blur=0.9)
    inside = [clipped for sign in signs if (clipped := _clip(sign, side))]
    return Tile(pixels, inside, scene.is_background)


def _window(scene: Scene, side: int, long_side: int, chance: Chance) -> tuple[Pixels, list[Sign]]:
    height, width = scene.pixels.shape[:2]
    zoom = chance.log_uniform(0.75, 1.5) if chance.happens(0.8) else chance.log_uniform(1.5, 4)
    scale_y = long_side / max(height, width) * zoom
    scale_x = scale_y * (chance.uniform(0.55, 1) if chance.happens(0.25) else 1)
    wide, tall = min(width, round(side / scale_x)), min(height, round(side / scale_y))
    x, y = chance.uniform(0, width), chance.uniform(0, height)
    if scene.source.signs and chance.happens(0.55):
        x1, y1, x2, y2 = chance.choice(scene.source.signs).box
        x = (x1 + x2) / 2 + chance.uniform(-0.4, 0.4) * wide
        y = (y1 + y2) / 2 + chance.uniform(-0.4, 0.4) * tall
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


def _add_something(
    pixels: Pixels,
    signs: list[Sign],
    centre: tuple[float, float],
    size: float,
    materials: Materials,
    chance: Chance,
) -> list[Box]:
    """Paste signs, or something that is not one. Returns the boxes now covered."""
    if chance.happens(0.1) and not signs:  # its glow and housing would spill over a sign
        return [draw_clutter(pixels, centre, min(size, 40), chance)]
    if chance.happens(0.08) and materials.backgrounds:
        return [paste(pixels, _decoy(materials, chance), centre, size, chance)]
    covered: list[Box] = []
    for _ in range(chance.choice([1, 1, 1, 2, 2, 3]) if size < 60 else 1):  # stacked on one pole
        real = materials.cut_outs and size < 110 and chance.happens(0.6)
        sprite = (materials.cut_outs if real else materials.drawings).draw(chance)
        box = paste(pixels, sprite, centre, size, chance)
        covered.append(box)
        if not sprite.is_rectangle:  # no labelled sign is one, and each would cost a reading
            signs.append(Sign(box, sprite.label))
        x, y = centre = centre[0], box[3] + size * chance.uniform(0.5, 0.62)
        below = x - size / 2, box[3] + 1, x + size / 2, y + size / 2
        if not _is_free(below, [sign.box for sign in signs]):
            break
    return covered


def _decoy(materials: Materials, chance: Chance) -> Sprite:
    """Scenery cut to a sign's shape, so that the seam of a paste is no clue."""
    scenery = chance.choice(materials.backgrounds).pixels
    side = min(chance.randint(24, 64), *scenery.shape[:2])
    x, y = chance.randint(0, scenery.shape[1] - side), chance.randint(0, scenery.shape[0] - side)
    outline = outline_of(materials.drawings.draw(chance).label)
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
