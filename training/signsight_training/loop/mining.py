"""Collects mistakes for the reader to learn from: the finder's false alarms, and its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from signsight_core.geometry import overlap_of_smaller
from signsight_models.backend import Network
from signsight_models.cascade import Cascade
from signsight_models.cpu.backend import CpuBackend
from signsight_models.manifest import Manifest
from signsight_training.catalogue import OTHER
from signsight_training.synthesis import camera
from signsight_training.synthesis.chance import Chance
from signsight_training.synthesis.crops import CropMaker, FalseAlarm
from signsight_training.synthesis.materials import Photo, Scene
from signsight_training.synthesis.sprite import Sprite

_SCENES_A_ROUND = 400
_SMALLEST_LABELLED = 18  # datasets leave smaller signs unboxed
_LOWEST_SCORE = 0.02
_SURELY_A_SIGN = 0.6
_CROPS_AT_ONCE = 256


def mine_false_alarms(
    finder: Network, manifest: Manifest, scenes: Sequence[Scene], chance: Chance
) -> list[FalseAlarm]:
    spec = manifest.reader and replace(manifest.reader, candidate_score=_LOWEST_SCORE)
    eager = replace(manifest, reader=spec, smallest_box=_SMALLEST_LABELLED)
    cascade = Cascade(eager, CpuBackend(finder), manifest.long_side)
    alarms = []
    for scene in chance.sample(scenes, min(_SCENES_A_ROUND, len(scenes))):
        pixels = camera.expose(scene.pixels, chance)
        for box, score, *_ in cascade.find([pixels])[0]:
            is_labelled = any(
                overlap_of_smaller(box, sign.box) > 0.3 for sign in scene.source.signs
            )
            # A confident box without a label is more often the dataset's slip than the finder's.
            if not is_labelled and score < _SURELY_A_SIGN:
                photo = Photo.around(scene.pixels, box, OTHER)
                alarms.append(FalseAlarm(photo, scene.source.covers))
    return alarms


def mine_misread_drawings(
    reader: Network,
    maker: CropMaker,
    drawings: Sequence[Sprite],
    labels: Sequence[str],
    chance: Chance,
) -> list[Sprite]:
    """Among a thousand other signs, the few that look like ours would seldom come up."""
    names, misread = [*labels, OTHER], []
    for start in range(0, len(drawings), _CROPS_AT_ONCE):
        sprites = drawings[start : start + _CROPS_AT_ONCE]
        examples = [maker.pasted(sprite, chance) for sprite in sprites]
        odds = reader(np.stack([example.pixels for example in examples]))
        for sprite, example, row in zip(sprites, examples, odds, strict=True):
            if sum(p for name, p in zip(names, row, strict=True) if name in example.accepted) < 0.7:
                misread.append(sprite)
    return misread
