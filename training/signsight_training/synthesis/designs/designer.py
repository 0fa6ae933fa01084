"""Makes a new sprite of any sign: from a design, from its pictogram, or from its drawing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ImageOps

from signsight_core.catalogue import catalogue
from signsight_core.detection import Pixels
from signsight_core.labels import limit_on, zone_limit_on
from signsight_training.catalogue import MIRRORED, OTHER
from signsight_training.synthesis.artwork import Drawing
from signsight_training.synthesis.designs import frames, limits, paints, people, plates, symbols
from signsight_training.synthesis.designs.figures import figure, subjects_of
from signsight_training.synthesis.designs.kit import Design, Kit
from signsight_training.synthesis.designs.lettering import Typefaces
from signsight_training.synthesis.designs.painting import Painting, trimmed
from signsight_training.synthesis.designs.pictograms import Pictogram
from signsight_training.synthesis.designs.shapes import SHAPES
from signsight_training.synthesis.designs.wear import redrawn, worn
from signsight_training.synthesis.rng import Rng
from signsight_training.synthesis.sprite import Sprite

_DESIGNS: dict[str, Design] = {
    "end_of_speed_limit": limits.end_of_limit,
    "end_of_speed_limit_zone": limits.end_of_zone,
    "end_of_all_limits": symbols.end_of_all_limits,
    "covered_speed_limit": limits.covered_limit,
    "school_speed_limit": limits.school_limit,
    "truck_speed_limit": limits.truck_limit,
    "night_speed_limit": limits.night_limit,
    "speed_limit_ahead": limits.limit_ahead,
    "advisory_speed": limits.advisory_speed,
    "minimum_speed": limits.minimum_speed,
    "height_limit": limits.height_limit,
    "width_limit": limits.width_limit,
    "weight_limit": limits.weight_limit,
    "axle_weight_limit": limits.axle_limit,
    "length_limit": limits.length_limit,
    "minimum_distance": limits.minimum_distance,
    "town_entry": plates.town_entry,
    "town_exit": plates.town_exit,
    "supplementary_plate": plates.supplementary_plate,
    "stop": symbols.stop,
    "yield": symbols.give_way,
    "priority_road": symbols.priority_road,
    "end_of_priority_road": symbols.end_of_priority_road,
    "priority_at_next_junction": symbols.priority_at_next_junction,
    "priority_over_oncoming": symbols.priority_over_oncoming,
    "no_entry": symbols.no_entry,
    "no_vehicles": symbols.no_vehicles,
    "no_parking": partial(symbols.no_waiting, crossed=False),
    "no_stopping": partial(symbols.no_waiting, crossed=True),
    "no_right_turn": symbols.no_right_turn,
    "no_u_turn": symbols.no_u_turn,
    "keep_right": partial(symbols.pointing, low=26, high=52),
    "go_straight": partial(symbols.pointing, low=-90, high=-90),
    "turn_right": symbols.turn_right,
    "go_straight_or_right": symbols.go_straight_or_right,
    "bend_right": symbols.bend_right,
    "two_way_traffic": symbols.two_way_traffic,
    "speed_bump": partial(symbols.bumps, count=1),
    "uneven_road": partial(symbols.bumps, count=2),
    "speed_bump_square": symbols.speed_bump_square,
    "pedestrians": people.pedestrians,
    "children": people.children,
    "no_passing": symbols.no_passing,
    "pedestrian_crossing": people.pedestrian_crossing,
    "cycle_crossing": people.cycle_crossing,
    "shared_path": partial(people.path, segregated=False),
    "segregated_path": partial(people.path, segregated=True),
    "living_street": people.living_street,
    "give_way_to_oncoming": symbols.give_way_to_oncoming,
    "one_way": symbols.one_way,
    "dead_end": symbols.dead_end,
    "parking": symbols.parking,
    "chevron": symbols.chevron,
}
_OTHER_DESIGNS: list[Design] = [
    *[plates.direction_board, plates.notice, limits.numbered_board] * 3,
    *[plates.other_diamond] * 5,
    limits.lit_number,
    *SHAPES,
]
# A pictogram means the same in each frame, so one sign's drawings add to another's.
_BORROWED = {
    "cycle_path": ("no_bicycles", "cyclists"),
    "no_bicycles": ("cycle_path", "cyclists"),
    "cyclists": ("cycle_path", "no_bicycles"),
    "no_pedestrians": ("footpath",),
    "footpath": ("no_pedestrians",),
    "bus_lane": ("no_buses",),
    "no_buses": ("bus_lane",),
    "no_tractors": ("tractors",),
    "bridleway": ("no_horse_riders", "horse_riders"),
}
# Without the bar, these say the opposite.
_ALWAYS_STRUCK = ("no_left_turn", "no_right_turn", "no_straight_ahead", "no_turns")
_NEED_ARTWORK = ("no_passing", "living_street", "length_limit", "minimum_distance")
_MAY_BE_GREEN = ("motorway", "expressway")


class Designer:
    def __init__(self, drawings: Iterable[Drawing] = (), fonts: Sequence[Path] = ()) -> None:
        self._typefaces = Typefaces(fonts)
        self._drawings: dict[str, list[Drawing]] = defaultdict(list)
        self._masks: dict[str, list[Pixels]] = defaultdict(list)
        for drawing in drawings:
            self._drawings[drawing.label].append(drawing)
            if drawing.pictogram and drawing.pictogram.mark.ndim == 2:
                self._masks[drawing.label].append(drawing.pictogram.mark)
        self.labels = [label for label in catalogue() if self._can_paint(label)]
        """The signs that it can make. Without artwork, those that are letters and geometry."""

    def kit(self, rng: Rng) -> Kit:
        return Kit(rng, self._typefaces, self._masks)

    def sprite(self, label: str, rng: Rng) -> Sprite:
        face = self._paint(label, self.kit(rng))
        return Sprite.from_rgba(worn(face, rng), label, drawn=True, ring=face.ring)

    def _can_paint(self, label: str) -> bool:
        return self._has_own(label) or self._has_own(MIRRORED.get(label, label))

    def _has_own(self, label: str) -> bool:
        is_designed = _design_of(label) is not None and label not in _NEED_ARTWORK
        return is_designed or label in self._drawings

    def _paint(self, label: str, kit: Kit) -> Painting:
        rng, twin = kit.rng, MIRRORED.get(label, label)
        if twin != label and self._has_own(twin) and (rng.happens(0.5) or not self._has_own(label)):
            face = self._paint_own(twin, kit)
            if face.ground or not self._has_own(label):  # lettered plates have no ground
                face.image = ImageOps.mirror(face.image)
                return face
        return self._paint_own(label, kit)

    def _paint_own(self, label: str, kit: Kit) -> Painting:
        rng, drawings = kit.rng, self._drawings.get(label)
        design = rng.choice(_OTHER_DESIGNS) if label == OTHER else _design_of(label)
        if design and (not drawings or rng.happens(_designed_share(label))):
            return design(kit)
        if label == "road_work" and rng.happens(0.08):
            return symbols.road_work_ahead(kit)
        if (begun := label.removeprefix("end_of_")) != label and begun in self._drawings:
            ended = self._ended(begun, kit) if rng.happens(0.5) else None
            if ended:
                return ended
        assert drawings
        # The Vienna Convention's design is the commonest on the road, however few its drawings.
        drawing = max(rng.choices(drawings, k=2), key=_usualness)
        if drawing.pictogram and rng.happens(0.75):
            return self._reframed(drawing, drawing.pictogram, kit)
        return Painting.of(drawing.rgba)

    def _reframed(self, drawing: Drawing, pictogram: Pictogram, kit: Kit) -> Painting:
        rng, label, family, mark = kit.rng, drawing.label, pictogram.family, pictogram.mark
        if (subjects := subjects_of(label, kit)) and not pictogram.is_struck and rng.happens(0.5):
            mark = figure(kit, rng.choice(subjects))
        elif label in _BORROWED and not pictogram.is_struck and rng.happens(0.4):
            mark = kit.pictogram(label, *_BORROWED[label])
        mark = trimmed(redrawn(mark, rng))
        if MIRRORED.get(label) == label and family != "square" and rng.happens(0.35):
            mark = np.ascontiguousarray(mark[:, ::-1])
        if family in ("triangle", "diamond"):
            # On a triangle, an unclaimed diamond's picture may well be one of our signs.
            keeps_frame = label == OTHER or mark.ndim == 3
            diamonds = (
                float(family == "diamond") if keeps_frame else 0.5 if family == "diamond" else 0.12
            )
            tint = {"road_work": paints.orange, "children": paints.lime, "pedestrians": paints.lime}
            ground = tint[label](rng) if label in tint and rng.happens(0.6) else None
            return symbols.warning(rng, mark, diamonds, ground)
        if family == "disc":
            return symbols.order(rng, mark)
        if family == "square":
            is_green = label in _MAY_BE_GREEN and rng.happens(0.4)
            aspect = drawing.rgba.shape[1] / drawing.rgba.shape[0] * rng.log_uniform(0.75, 1.2)
            face = frames.blue_plate(rng, aspect, paints.green(rng) if is_green else None)
            shares = np.divide(pictogram.mark.shape[1::-1], drawing.rgba.shape[1::-1])
            width, height = np.minimum(0.9, shares * rng.uniform(0.85, 1.1))
            face.stamp(mark, (0.5, 0.5), (width, height), paints.WHITE)
            return face
        if pictogram.is_struck:
            face = frames.ring(rng)
            face.fit(mark, rng.uniform(1, 1.08))
            return face
        may_be_struck = label.startswith("no_") and not label.startswith("no_passing")
        struck = label in _ALWAYS_STRUCK or (may_be_struck and rng.happens(0.3))
        return symbols.prohibition(rng, mark, struck=struck, rising=rng.happens(0.2))

    def _ended(self, begun: str, kit: Kit) -> Painting | None:
        """The sign `begun`, struck out."""
        rng = kit.rng
        if begun.endswith("_path") or begun == "living_street":
            return frames.strike_in_red(self._paint_own(begun, kit), rng)
        drawing = rng.choice(self._drawings[begun])
        if drawing.pictogram is None:
            return None
        if drawing.pictogram.family in ("disc", "square"):
            return frames.strike_in_red(self._reframed(drawing, drawing.pictogram, kit), rng)
        if not begun.startswith("no_passing") or drawing.pictogram.is_struck:
            return None
        face, mark = frames.ending(rng), drawing.pictogram.mark
        mask = np.ascontiguousarray(mark if mark.ndim == 2 else mark[..., 3])
        face.fit(mask, rng.uniform(0.7, 0.9), ink=paints.grey(rng, 20, 160))
        return frames.strike_in_black(face, rng)


def _design_of(label: str) -> Design | None:
    if value := zone_limit_on(label):
        return partial(limits.zone, value=value)
    if value := limit_on(label):
        return partial(limits.speed_limit, value=value)
    return _DESIGNS.get(label)


def _designed_share(label: str) -> float:
    """Lettering must vary most, and a drawn figure is better than ours."""
    if label == OTHER:
        return 0.55
    if "speed" in label or label.startswith(("town", "stop")):
        return 0.6 if "bump" in label else 0.85
    return 0.45 if label in ("pedestrians", "living_street") else 0.7


def _usualness(drawing: Drawing) -> int:
    sign = catalogue().get(drawing.label)
    if sign is None or drawing.pictogram is None:
        return 0
    ranks = {"circle": ("ring", "disc"), "triangle": ("triangle",), "rectangle": ("square",)}
    usual, family = ranks.get(sign.outline, ()), drawing.pictogram.family
    return 1 + usual.index(family) if family in usual else 0
