"""Lettered rectangles: supplementary plates, town signs, and the boards that resemble them."""

from collections.abc import Sequence

import numpy as np

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs import arrows, frames, paints
from signsight_training.synthesis.designs.kit import Kit
from signsight_training.synthesis.designs.lettering import place_name
from signsight_training.synthesis.designs.painting import Painting
from signsight_training.synthesis.designs.paints import BLACK, WHITE, Colour
from signsight_training.synthesis.rng import Rng

Lines = Sequence[tuple[str | Pixels, float]]
"""Text or a mask, with its height relative to the other lines'."""

_VEHICLES = ("no_trucks", "no_trucks", "no_buses", "no_bicycles", "no_motorcycles", "no_trailers")
_CONDITIONS = (
    *("bei Nässe", "Lärmschutz", "Anlieger/frei", "RAPPEL", "SAUF/RIVERAINS", "uitgezonderd"),
    *("Except for/access", "eccetto/residenti", "Nie dotyczy", "werktags", "Schule", "Herhaling"),
    *("par temps/de pluie", "in caso di/nebbia", "When wet", "Ende", "Excepto/BUS", "AHEAD"),
)
_NOTICES = (
    *("LEFT LANE/MUST/TURN LEFT", "SLOWER/TRAFFIC/KEEP/RIGHT", "DO NOT/BLOCK/DRIVEWAY"),
    *("STATE/LAW/MOVE/OVER", "SPEED/CHECKED/BY/RADAR", "EMERGENCY/STOPPING/ONLY", "FOR/SALE"),
    *("HOV 2+/ONLY/6AM-9AM", "BUCKLE/UP", "END/SCHOOL/ZONE", "CITY/LIMIT", "2/HOUR/PARKING"),
    *("SPEED/ZONE/AHEAD", "FINES/DOUBLE", "SPEED/HUMP", "RIGHT/LANE/ENDS", "$250/FINE"),
)


def write(kit: Kit, face: Painting, lines: Lines, ink: Colour, *, american: bool = False) -> None:
    """Spreads `lines` down the face."""
    rng, letter = kit.rng, kit.lettering(american=american)
    gap, margin = rng.uniform(0.35, 0.65), rng.uniform(0.08, 0.14 if len(lines) > 1 else 0.3)
    unit = (1 - 2 * margin) / (sum(height for _, height in lines) + gap * (len(lines) - 1))
    top, widest, stretch = margin, rng.uniform(0.72, 0.86), rng.uniform(0.9, 1.2)
    for line, share in lines:
        mask, height = letter(line) if isinstance(line, str) else line, share * unit
        width = height * face.height / face.width * mask.shape[1] / mask.shape[0] * stretch
        shown = min(height, height * 1.7 * widest / width)  # long lines shrink as well as narrow
        face.stamp(mask, (0.5, top + height / 2), (min(width, widest), shown), ink)
        top += height + gap * unit


def text_plate(kit: Kit, lines: Lines, aspect: float, ground: Colour) -> Painting:
    ink = paints.ink_on(ground)
    face = frames.plate(kit.rng, aspect, ground, ink)
    write(kit, face, lines, ink, american=True)
    return face


def _lines(text: str) -> Lines:
    return [(line, 1) for line in text.split("/")]


def supplementary_plate(kit: Kit) -> Painting:
    rng = kit.rng
    distance = rng.choice([f"{rng.choice([25, 50, 80, 100, 150, 200, 300, 500, 800])} m", "2 km"])
    hours = f"{rng.randint(6, 22)}{rng.choice(['', ':00', '.30'])}-{rng.randint(6, 22)} h"
    pointer = arrows.arrow(rng, arrows.straight(rng.choice([0, 180, 90, -90])), weight=0.7)
    choices: list[Lines] = [
        [(distance, 1)],
        [(hours, 1)],
        [(rng.choice(["Mo-Fr", "7-9 h", "Mon-Fri"]), 1), (hours, 1)],
        [(rng.choice(["3,5 t", "7,5 t", "+3.5t", "12 t"]), 1)],
        [(kit.pictogram(*_VEHICLES), 1)],
        [
            (kit.pictogram(*_VEHICLES, "ice", "slippery_road"), 2),
            (rng.choice(["frei", distance]), 1),
        ],
        [(pointer, 1)],
        _lines(rng.choice(_CONDITIONS)),
        _lines(rng.choice(_CONDITIONS).upper()),
    ]
    lines = rng.choice(choices)
    ground = rng.choice([WHITE] * 7 + [paints.yellow(rng), paints.blue(rng)])
    if rng.happens(0.35):  # any words; on yellow, only capitals tell them from a town's name
        ground = rng.choice([WHITE, WHITE, paints.yellow(rng), paints.lime(rng)])
        in_capitals = ground != WHITE or rng.happens(0.25)
        words = [place_name(rng) for _ in range(rng.randint(1, 3))]
        lines = [(word.upper() if in_capitals else word, 1) for word in words]
        return text_plate(kit, lines, rng.uniform(1.2, 3 if len(lines) == 1 else 2), ground)
    ink = paints.ink_on(ground)
    border = paints.red(rng) if rng.happens(0.05) else rng.choice([ink, ink, None])
    face = frames.plate(rng, rng.uniform(1.2, 3 if len(lines) == 1 else 2), ground, border)
    write(kit, face, lines, ink)
    return face


def _skyline(rng: Rng) -> Pixels:
    mask, left = np.zeros((60, 140), np.uint8), 0
    spire = rng.randint(30, 100)
    for step in range(6):
        mask[step * 6 :, spire - step : spire + step + 1] = 255
    while left < mask.shape[1]:
        width, roof, is_gabled = rng.randint(10, 24), rng.randint(18, 44), rng.happens(0.6)
        for step in range(width // 2 if is_gabled else 1):
            mask[max(0, roof - step) :, left + step : left + width - step] = 255
        left += width
    return mask


def town_entry(kit: Kit) -> Painting:
    """Only designs that differ from a direction sign's: a bare name on blue or white does not."""
    rng, name = kit.rng, place_name(kit.rng)
    if rng.happens(0.3):
        ground = rng.choice([WHITE, WHITE, paints.yellow(rng), paints.blue(rng)])
        ink = paints.ink_on(ground)
        face = frames.plate(rng, rng.uniform(1.15, 2.2), ground, ink)
        write(kit, face, [*([(name, 0.3)] if rng.happens(0.4) else []), (_skyline(rng), 1)], ink)
        return face
    if rng.happens(0.55):
        face = frames.plate(rng, rng.uniform(1.35, 1.7), paints.yellow(rng), BLACK)
        above = [(rng.choice(["Stadt", "Gemeinde", "Markt"]), 0.6)] * rng.happens(0.3)
        below = [(f"{rng.choice(['Kreis', 'Stadt'])} {place_name(rng)}", 0.6)] * rng.randint(0, 2)
        write(kit, face, [*above, (name, 1.2), *below], BLACK)
        return face
    border = paints.red(rng) if rng.happens(0.8) else paints.blue(rng)
    face = frames.plate(rng, rng.uniform(1.7, 3.4), WHITE, border, rng.uniform(0.06, 0.12))
    lines = [name.upper() if rng.happens(0.7) else name, place_name(rng).upper()]
    write(kit, face, [(line, 1) for line in lines[: rng.choice([1, 1, 2])]], BLACK)
    return face


def town_exit(kit: Kit) -> Painting:
    rng = kit.rng
    if rng.happens(0.3):  # Germany's: the next town above, and this one struck out below
        ground, name = paints.yellow(rng), [(place_name(rng), 1)]
        face = frames.plate(rng, 1.5, ground, BLACK)
        upper = text_plate(
            kit, [(place_name(rng), 1), ("4 km", 0.7)], 3, rng.choice([ground, WHITE])
        )
        lower = frames.strike_in_red(text_plate(kit, name, 3, ground), rng)
        face.stamp(upper.pixels(), (0.5, 0.26), (0.98, 0.48))
        face.stamp(lower.pixels(), (0.5, 0.74), (0.98, 0.48))
        return face
    if rng.happens(0.4):
        ground = rng.choice([WHITE, WHITE, paints.blue(rng)])
        face = text_plate(kit, [(place_name(rng).upper(), 1)], rng.uniform(1.6, 3.2), ground)
        return frames.strike_in_red(face, rng)
    return frames.strike_in_red(town_entry(kit), rng)


def _signpost(kit: Kit, ground: Colour) -> Painting:
    """One name on an arm that ends in a point."""
    rng, ink = kit.rng, paints.ink_on(ground)
    face, shoulder, side = (
        Painting(rng.uniform(2.2, 4.5)),
        rng.uniform(0.3, 0.42),
        rng.choice([-1, 1]),
    )
    corners = [(-0.49, 0.03), (shoulder, 0.03), (0.49, 0.5), (shoulder, 0.97), (-0.49, 0.97)]
    arm = [(0.5 + side * x, y) for x, y in corners]
    face.polygon(arm, ground)
    face.line([*arm, arm[0]], rng.uniform(0.008, 0.02), ink)
    name = kit.lettering()(place_name(rng) + rng.choice(["", f" {rng.randint(2, 30)}"]))
    face.place(name, (0.5 - side * 0.05, 0.5), (0.74, rng.uniform(0.4, 0.65)), ink)
    return face


def direction_board(kit: Kit) -> Painting:
    """Names with arrows or distances, on any ground. A yellow one is no town sign."""
    rng = kit.rng
    ground = rng.choice([paints.yellow, paints.yellow, paints.blue, paints.green, paints.pale])(rng)
    if rng.happens(0.3):
        return _signpost(kit, ground)
    ink, rows, on_left = paints.ink_on(ground), rng.randint(1, 4), rng.happens(0.5)
    face = frames.plate(rng, rng.uniform(2.2, 4) / rows**0.7, ground, ink)
    letter, has_arrow = kit.lettering(), rng.happens(0.75)
    for row in range(rows):
        y, room = (row + 0.7) / (rows + 0.4), rng.uniform(0.5, 0.65) / rows
        face.place(letter(place_name(rng)), (0.6 if on_left else 0.4, y), (0.62, room), ink)
        mark = letter(str(rng.randint(2, 60)))
        if has_arrow:
            mark = arrows.arrow(rng, arrows.straight(rng.choice([-90, -45, 0, 180])))
        face.place(mark, (0.15 if on_left else 0.85, y), (0.18, room * 1.3), ink)
    return face


def notice(kit: Kit) -> Painting:
    """American text signs, shop signs and adverts."""
    rng = kit.rng
    if rng.happens(0.55):
        ground = rng.choice([WHITE, WHITE, WHITE, paints.yellow(rng)])
        return text_plate(kit, _lines(rng.choice(_NOTICES)), rng.uniform(0.65, 1), ground)
    ground = rng.choice([paints.red(rng), paints.red(rng), paints.blue(rng), rng.colour()])
    word = rng.choice(["SOS", "SALE", "SHOP", "OPEN", "BAR", "SPAR", "TAXI", place_name(rng)])
    if rng.happens(0.4):
        face = frames.disc(rng, ground)
        face.fit(kit.lettering()(word), rng.uniform(0.7, 0.95), ink=paints.ink_on(ground))
        return face
    return text_plate(kit, [(word, 1)], rng.uniform(0.9, 2.5), ground)


def worded_diamond(kit: Kit, text: str, ground: Colour | None = None) -> Painting:
    face, words = frames.diamond(kit.rng, ground), text.split("/")
    letter = kit.lettering(american=True)
    for row, word in enumerate(words):
        offset = row - (len(words) - 1) / 2
        face.place(letter(word), (0.5, 0.5 + offset * 0.17), (0.6 - abs(offset) * 0.18, 0.125))
    return face


def other_diamond(kit: Kit) -> Painting:
    rng = kit.rng
    texts = [
        "BRIDGE/MAY BE/ICY",
        "HIDDEN/DRIVE",
        "SLOW",
        "BE/PREPARED/TO STOP",
        "DETOUR/AHEAD",
        "CREST",
    ]
    texts += [
        "/".join(place_name(rng).upper() for _ in range(count)) for count in (1, 1, 1, 2, 2, 3)
    ]
    return worded_diamond(kit, rng.choice(texts), rng.choice([paints.yellow, paints.orange])(rng))
