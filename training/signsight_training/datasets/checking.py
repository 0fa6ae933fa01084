"""Holds what label files claim against the pictures themselves, and keeps what stands."""

import math
from collections import defaultdict
from dataclasses import dataclass

from signsight_core.detection import Box, Size
from signsight_core.errors import FrameError
from signsight_core.geometry import as_boxes, pairwise_iou, shared_area
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import Sign
from signsight_training.datasets.listing import FRACTIONS, Entry, Findings, Listing
from signsight_training.datasets.looks import Look, look_at
from signsight_training.datasets.names import Naming

_ROUNDING = 1.01  # px: tools disagree on whether pixels count from 0 or from 1
_SAME_BOX_IOU = 0.85
_SAME_SIGN_IOU = 0.4
_SAME_SHAPE = 0.02


@dataclass
class Checked:
    """An entry whose picture decodes. Reading still has to settle its group and its side."""

    entry: Entry
    look: Look
    signs: tuple[Sign, ...]
    held_out: bool = False


def check_listing(listing: Listing, naming: Naming, findings: Findings) -> list[Checked]:
    seen = []
    looks = look_at([entry.path for entry in listing.entries])
    for entry, look in zip(listing.entries, looks, strict=True):
        if isinstance(look, FrameError):
            findings.fault(entry.path, f"{look}; left out")
        else:
            seen.append((entry, look))
    # Only a quarter turn shows in the stated size, but a tool that ignores one turn ignores all.
    ignores_exif = any(_is_drawn_sideways(entry, look) for entry, look in seen)
    checked = []
    for entry, look in seen:
        is_quarter_turned = look.orientation > 4 and look.size.width != look.size.height
        as_stored = _is_drawn_sideways(entry, look) if is_quarter_turned else ignores_exif
        signs = _signs(entry, look, naming, findings, as_stored=as_stored)
        checked.append(Checked(entry, look, _without_doubles(signs, findings)))
    turned = [entry.path for entry, look in seen if look.orientation != 1 and entry.marks]
    if turned and not listing.are_crops:
        how = "stored picture, as the stated sizes show" if ignores_exif else "upright picture"
        findings.note(turned[0], f"EXIF turns it ({len(turned)} such); boxes are read on the {how}")
    _note_unmapped([entry for entry, _ in seen], naming, findings)
    return checked


def _is_drawn_sideways(entry: Entry, look: Look) -> bool:
    if look.orientation <= 4 or entry.drawn_on is None:
        return False
    return (entry.drawn_on.width - entry.drawn_on.height) * (look.size.width - look.size.height) < 0


def _signs(
    entry: Entry, look: Look, naming: Naming, findings: Findings, *, as_stored: bool
) -> list[tuple[str, Sign]]:
    """Each usable box in upright pixels, after its place."""
    orientation = look.orientation if as_stored else 1
    width, height = size = Size(*look.size[::-1]) if orientation > 4 else look.size
    drawn_on = entry.drawn_on if entry.drawn_on and min(entry.drawn_on) > 0 else size
    across, down = width / drawn_on.width, height / drawn_on.height
    if entry.marks and drawn_on not in (size, FRACTIONS):
        sizes = f"it is {width}x{height} but labelled as {drawn_on.width}x{drawn_on.height}"
        if not math.isclose(across, down, rel_tol=_SAME_SHAPE):
            findings.fault(entry.path, f"{sizes}, so its boxes cannot be placed")
            entry.finished = False
            return []
        findings.note(entry.path, f"{sizes}; its boxes are scaled to fit")
    signs = []
    for mark in entry.marks:
        x1, y1, x2, y2 = mark.box
        box = _inside((x1 * across, y1 * down, x2 * across, y2 * down), size, mark.place, findings)
        if box is None:
            entry.finished = False
        else:
            label = None if mark.name is None else naming.label_for(mark.name)
            signs.append((mark.place, Sign(_upright(box, size, orientation), label)))
    return signs


def _inside(box: Box, size: Size, place: str, findings: Findings) -> Box | None:
    """The part of the box that is in the picture, or None if that does not locate a sign."""
    x1, y1, x2, y2 = box
    where = f"the box ({', '.join(f'{corner:.0f}' for corner in box)})"
    picture = f"the {size.width}x{size.height} picture"
    if not (all(map(math.isfinite, box)) and x1 < x2 and y1 < y2):
        findings.fault(place, f"{where} is empty")
        return None
    if shared_area(box, (0, 0, *size)) < shared_area(box, box) / 4:
        findings.fault(place, f"{where} is out of range: it lies outside {picture}")
        return None
    if max(-x1, -y1, x2 - size.width, y2 - size.height) > _ROUNDING:
        findings.note(place, f"{where} is partly out of range; clipped to {picture}")
    return max(0, x1), max(0, y1), min(size.width, x2), min(size.height, y2)


def _upright(box: Box, stored: Size, orientation: int) -> Box:
    x1, y1, x2, y2 = box
    if orientation in (2, 3, 7, 8):
        x1, x2 = stored.width - x2, stored.width - x1
    if orientation in (3, 4, 6, 7):
        y1, y2 = stored.height - y2, stored.height - y1
    return (y1, x1, y2, x2) if orientation > 4 else (x1, y1, x2, y2)


def _without_doubles(placed: list[tuple[str, Sign]], findings: Findings) -> tuple[Sign, ...]:
    """One box for each sign. The exacter name wins, and two rival labels leave it unnamed."""
    if len(placed) < 2:
        return tuple(sign for _, sign in placed)
    boxes = as_boxes(sign.box for _, sign in placed)
    overlaps = pairwise_iou(boxes, boxes)
    vagueness = [{OTHER: 1, None: 2}.get(sign.label, 0) for _, sign in placed]
    kept: dict[int, Sign] = {}
    for index in sorted(range(len(placed)), key=vagueness.__getitem__):
        place, sign = placed[index]
        least = _SAME_BOX_IOU if sign.label else _SAME_SIGN_IOU
        first = next((other for other in kept if overlaps[index, other] > least), None)
        if first is None:
            kept[index] = sign
            continue
        first_place, first_sign = placed[first]
        if vagueness[index] or sign.label == first_sign.label:
            if sign.label or not first_sign.label:  # some sets box each limit twice by design
                findings.note(place, f"a duplicate of the box at {first_place}; counted once")
        else:
            rivals = f"{sign.label} here and {first_sign.label} at {first_place}"
            findings.fault(place, f"one sign is {rivals}; kept as an unnamed sign")
            kept[first] = Sign(first_sign.box, None)
    return tuple(kept[index] for index in sorted(kept))


def _note_unmapped(entries: list[Entry], naming: Naming, findings: Findings) -> None:
    places = defaultdict(list)
    for entry in entries:
        for mark in entry.marks:
            if mark.name is not None:
                places[mark.name].append(mark.place)
    for name, (first, *rest) in sorted(places.items()):
        boxes = f"{name!r} ({len(rest) + 1} in all)"
        if not naming.knows(name):
            findings.note(first, f"{boxes} is not mapped to a label; counted as {OTHER}")
        elif naming.label_for(name) is None:
            findings.note(first, f"{boxes} names no one sign; unnamed, unless another box names it")
