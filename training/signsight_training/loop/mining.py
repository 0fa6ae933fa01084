"""Searches the training scenes for what their labels leave out: false alarms, and further signs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from signsight_core.detection import Box, Floats
from signsight_core.geometry import overlap_of_smaller, widen
from signsight_core.labels import limit_on
from signsight_core.selection import MAIN_SIGNS
from signsight_models.cascade import Cascade
from signsight_models.cpu.backend import CpuBackend
from signsight_models.manifest import Manifest
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import Sign
from signsight_training.synthesis import camera
from signsight_training.synthesis.crops import FalseAlarm
from signsight_training.synthesis.materials import Materials, Scene
from signsight_training.synthesis.photos import Photo
from signsight_training.synthesis.rng import Rng

_SCENES_AT_ONCE = 16
_SMALLEST_LABELLED = 18  # datasets leave smaller signs unboxed
_LOWEST_SCORE = 0.02
_SURELY_A_SIGN = 0.6
_SURELY_NAMED = 0.93


@dataclass
class Survey:
    false_alarms: list[FalseAlarm] = field(default_factory=list)
    photos: list[Photo] = field(default_factory=list)
    """Signs that the model has named and the datasets have not."""
    roads: list[Scene] = field(default_factory=list)
    """All the road scenes, with those signs boxed too."""


class _Reading(NamedTuple):
    box: Box
    seen: float
    """The finder's score, or 1 for a box that the dataset gives without a name."""
    label: str
    probability: float


def survey(
    backend: CpuBackend,
    manifest: Manifest,
    materials: Materials,
    rng: Rng,
    *,
    most_roads: int,
    names_signs: bool,
) -> Survey:
    """With `names_signs`, the model's sure readings become labels.

    Datasets box only their own classes. Without this, the finder would learn that a real parking
    sign is background, and the reader would never see one.
    """
    found = Survey()
    backgrounds = [replace(s, pixels=camera.expose(s.pixels, rng)) for s in materials.backgrounds]
    for scene, readings in _read(backend, manifest, backgrounds):
        for box, seen, label, probability in readings:
            # What both networks are sure of is more often the dataset's slip than theirs.
            if label == OTHER or seen < _SURELY_A_SIGN or probability < _SURELY_NAMED:
                photo = Photo.around(scene.pixels, box, OTHER)
                found.false_alarms.append(FalseAlarm(photo, scene.source.covers))

    roads = rng.sample(materials.roads, len(materials.roads))
    for scene, readings in _read(backend, manifest, roads[:most_roads]):
        signs = list(scene.source.signs)
        for reading in readings:
            photo = Photo.around(scene.pixels, reading.box, reading.label)
            is_new = reading.seen == 1 or not _overlaps(reading.box, signs)
            if names_signs and is_new and _is_sure(reading, scene, signs):
                is_named = _may_teach_itself(reading.label)
                found.photos += [photo] if is_named else []
                if reading.seen < 1:
                    signs.append(Sign(reading.box, reading.label if is_named else None))
            elif is_new and reading.seen < _SURELY_A_SIGN:
                is_nothing = names_signs and reading.label == OTHER and reading.probability > 0.99
                ruled_out = frozenset(manifest.labels) if is_nothing else scene.source.covers
                found.false_alarms.append(FalseAlarm(photo, ruled_out))
        found.roads.append(replace(scene, source=replace(scene.source, signs=tuple(signs))))
    found.roads += roads[most_roads:]
    return found


def _is_sure(reading: _Reading, scene: Scene, signs: Sequence[Sign]) -> bool:
    (x1, y1, x2, y2), seen, label, probability = reading
    if label == OTHER:
        return seen == 1 and probability >= _SURELY_NAMED
    if label in scene.source.covers:
        return False
    above = x1, y1 - (y2 - y1), x2, y1
    if label == "supplementary_plate" and not _overlaps(above, signs):
        return False  # a number plate, or a shop's sign
    return probability >= (_SURELY_NAMED if seen > 0.2 else 0.98)


def _may_teach_itself(label: str) -> bool:
    """A mistake would grow with each round, and a false one of these costs most."""
    return not (limit_on(label) or label in MAIN_SIGNS or label.startswith("town_"))


def _overlaps(box: Box, signs: Sequence[Sign]) -> bool:
    return any(overlap_of_smaller(box, sign.box) > 0.3 for sign in signs)


def _read(
    backend: CpuBackend, manifest: Manifest, scenes: Sequence[Scene]
) -> Iterator[tuple[Scene, list[_Reading]]]:
    """Each scene's unnamed boxes, and then the finder's candidates, best first."""
    assert manifest.reader
    spec, names = replace(manifest.reader, candidate_score=_LOWEST_SCORE), [*manifest.labels, OTHER]
    eager = replace(manifest, reader=spec, smallest_box=_SMALLEST_LABELLED)
    cascade = Cascade(eager, backend, manifest.long_side)
    # Like sizes together, which gives the networks full batches of few shapes.
    scenes = sorted(scenes, key=lambda scene: scene.pixels.shape)
    for start in range(0, len(scenes), _SCENES_AT_ONCE):
        batch = scenes[start : start + _SCENES_AT_ONCE]
        boxes = []
        for scene, candidates in zip(batch, cascade.find([s.pixels for s in batch]), strict=True):
            signs = scene.source.signs
            named = [sign for sign in signs if sign.label]
            unnamed = [s.box for s in signs if _is_large(s.box) and not _overlaps(s.box, named)]
            new = [(c.box, c.score) for c in candidates if not _overlaps(c.box, signs)]
            boxes.append([(box, 1.0) for box in unnamed] + new)
        crops = [
            (scene.pixels, widen(box, spec.margin))
            for scene, row in zip(batch, boxes, strict=True)
            for box, _ in row
        ]
        odds: Iterator[Floats] = iter(backend.read(crops, spec.side) if crops else ())
        for scene, row in zip(batch, boxes, strict=True):
            pairs = zip(row, odds, strict=False)
            yield scene, [_Reading(*each, names[p.argmax()], float(p.max())) for each, p in pairs]


def _is_large(box: Box) -> bool:
    return min(box[2] - box[0], box[3] - box[1]) >= _SMALLEST_LABELLED
