"""Speed limits in every design, and with as much variety, the numbered signs that are not."""

import cv2
import numpy as np

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs import frames, paints
from signsight_training.synthesis.designs.kit import Kit
from signsight_training.synthesis.designs.lettering import in_a_row
from signsight_training.synthesis.designs.painting import SIDE, Painting
from signsight_training.synthesis.designs.paints import BLACK, WHITE, Colour
from signsight_training.synthesis.designs.plates import text_plate

_FASTEST_ON_A_PLATE = 85  # miles an hour
_ZONE_WORDS = ("ZONE", "ZONE", "Zone", "zone", "ZONA", "Zona", "zona", "3OHA", "Strefa", "Sone")


def speed_limit(kit: Kit, value: int) -> Painting:
    rng = kit.rng
    on_plate = 0.06 if value > _FASTEST_ON_A_PLATE else 0.55 if value % 10 else 0.25
    if rng.happens(on_plate):
        return _american(kit, value)
    return _lit(kit, value) if rng.happens(0.13) else round_limit(kit, value)


def round_limit(kit: Kit, value: int, ground: Colour | None = None) -> Painting:
    rng = kit.rng
    face = frames.ring(rng, ground)
    ink = paints.blue(rng) if rng.happens(0.04) else BLACK
    if rng.happens(0.1):
        letter, width = kit.lettering(), {1: 0.22, 2: 0.44}.get(len(str(value)), 0.54)
        face.stamp(letter(str(value)), (0.5, 0.45), (width, rng.uniform(0.29, 0.36)), ink)
        unit = letter(rng.choice(["km/h", "km", "km", "Km/h", "MPH"]))
        face.place(unit, (0.5, 0.715), (0.32, rng.uniform(0.09, 0.13)), ink)
    else:
        _number(kit, face, value, ink)
    return face


def _number(kit: Kit, face: Painting, value: int, ink: Colour, largest: float = 0.98) -> None:
    digits = kit.lettering()(str(value))
    low, high = {1: (0.5, 0.75), 2: (0.95, 1.65)}.get(len(str(value)), (1.35, 2.3))
    stretch = kit.rng.uniform(low, high) * digits.shape[0] / digits.shape[1]
    face.fit(digits, kit.rng.uniform(0.74, 1) * largest * (0.85 if value < 10 else 1), stretch, ink)


def _lit(kit: Kit, value: int) -> Painting:
    """A variable limit: lamps on a dark panel."""
    rng = kit.rng
    dark, outer = paints.grey(rng, 5, 35), rng.choice([1, 0.95, 0.88])
    glow = 255, rng.randint(20, 80), rng.randint(15, 60)
    face = frames.circle([(1, dark), (outer, glow), (outer - rng.uniform(0.07, 0.22), dark)])
    _number(kit, face, value, (255, rng.randint(200, 255), rng.randint(110, 255)), largest=0.92)
    if rng.happens(0.75):
        face = _dotted(kit, face, dark)
    if rng.happens(0.25):
        panel = frames.plate(rng, 1, dark)
        panel.stamp(face.pixels(), (0.5, 0.5), (rng.uniform(0.8, 0.98),) * 2)
        return panel
    return face


def _dotted(kit: Kit, face: Painting, dark: Colour) -> Painting:
    pixels, pitch = face.pixels(), kit.rng.choice([3, 4])  # any coarser, a 5 closes to a 6
    lamps = cv2.resize(pixels[..., :3], (SIDE // pitch,) * 2, interpolation=cv2.INTER_NEAREST_EXACT)
    lit = cv2.resize(lamps, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    lit[::pitch], lit[:, ::pitch] = dark, dark
    if kit.rng.happens(0.5):  # the lens spreads their light
        lit = cv2.addWeighted(lit, 0.8, cv2.blur(lit, (7, 7)), kit.rng.uniform(0.4, 1), 0)
    pixels[..., :3] = lit
    return Painting.of(pixels)


def _american(kit: Kit, value: int | str, heading: str = "", ground: Colour = WHITE) -> Painting:
    rng = kit.rng
    usual = ["SPEED/LIMIT"] * 10 + ["MAXIMUM", "SPEED"]
    words = [(word, 1.0) for word in (heading or rng.choice(usual)).split("/")]
    number = str(value), rng.uniform(2.1, 2.9)
    unit = [("km/h", 0.8)] if words[0][0] == "MAXIMUM" and rng.happens(0.4) else []
    if not heading and rng.happens(0.04):
        ground = BLACK
    return text_plate(kit, [*words, number, *unit], rng.uniform(0.72, 0.85), ground)


def _any_value(kit: Kit, fastest: int = 130) -> int:
    return kit.rng.randrange(10, fastest + 1, 5 if fastest < 100 else 10)


def truck_limit(kit: Kit) -> Painting:
    heading = kit.rng.choice(["TRUCKS", "TRUCK/SPEED/LIMIT", "TRUCK/SPEED", "TRUCKS"])
    return _american(kit, _any_value(kit, 70), heading)


def night_limit(kit: Kit) -> Painting:
    return _american(kit, _any_value(kit, 70), "NIGHT", BLACK)


def school_limit(kit: Kit) -> Painting:
    rng = kit.rng
    when = rng.choice(
        ["WHEN/FLASHING", "WHEN/FLASHING", "WHEN CHILDREN/ARE PRESENT", "7-9 AM/2-4 PM"]
    )
    lines = [("SPEED", 1), ("LIMIT", 1), (str(rng.randrange(15, 40, 5)), rng.uniform(1.9, 2.6))]
    lines += [(line, 0.65) for line in when.split("/")] if rng.happens(0.8) else []
    body = text_plate(kit, lines, 0.8 if len(lines) == 3 else 0.6, WHITE)
    if len(lines) > 3 and rng.happens(0.5):
        return body
    face = Painting(0.6 if len(lines) == 3 else 0.5)
    head = text_plate(kit, [("SCHOOL", 1)], 2.8, rng.choice([paints.lime, paints.yellow])(rng))
    face.stamp(head.pixels(), (0.5, 0.1), (1, 0.2))
    face.stamp(body.pixels(), (0.5, 0.6), (1, 0.8))
    return face


def limit_ahead(kit: Kit) -> Painting:
    rng, value = kit.rng, _any_value(kit, 65)
    if rng.happens(0.3):
        lines = [
            (rng.choice(["REDUCED", "SPEED"]), 1.0),
            ("SPEED", 1),
            (str(value), 2),
            ("AHEAD", 1),
        ]
        return text_plate(kit, lines, 0.75, WHITE)
    face = frames.diamond(rng)
    face.place(_american(kit, value).pixels(), (0.5, 0.58), (0.4, 0.44))
    face.polygon([(0.5, 0.12), (0.62, 0.3), (0.38, 0.3)], BLACK)
    return face


def advisory_speed(kit: Kit) -> Painting:
    rng, value = kit.rng, str(_any_value(kit, 80))
    ground = rng.choice([paints.yellow] * 4 + [paints.orange, paints.blue])(rng)
    lines = [(value, rng.uniform(2, 3.2)), (rng.choice(["MPH", "M.P.H.", "km/h", "km/h"]), 1.0)]
    if rng.happens(0.25):
        heading = rng.choice(["EXIT", "RAMP", "EXIT/SPEED", "CURVE"]).split("/")
        return text_plate(kit, [*((word, 1) for word in heading), *lines], 0.75, ground)
    is_bare = ground[2] > 100 and rng.happens(0.6)
    return text_plate(kit, lines[:1] if is_bare else lines, rng.uniform(0.9, 1.4), ground)


def numbered_board(kit: Kit) -> Painting:
    """Route markers, exit numbers, radar displays and the like: a number, and no limit."""
    rng, value = kit.rng, kit.rng.choice([_any_value(kit, 85), kit.rng.randint(1, 199)])
    if rng.happens(0.35):
        heading = rng.choice(
            ["YOUR/SPEED", "ROUTE", "EXIT", "MILE", "COUNTY", "NORTH", "BUS", "TEXAS"]
        )
        ground = rng.choice([WHITE, WHITE, paints.green(rng), paints.yellow(rng)])
        return _american(kit, value, heading, ground)
    if rng.happens(0.4):
        ground = rng.choice([WHITE, paints.green(rng), paints.red(rng)])
        name = rng.choice(["", "", "A", "E ", "N", "B "]) + str(value)
        return text_plate(kit, [(name, 1)], rng.uniform(1, 2), ground)
    shield = frames.regular(rng.choice([5, 6, 40]), 90, [(1, BLACK), (0.95, WHITE)], rounding=0.3)
    _number(kit, shield, value, BLACK, largest=0.85)
    face = frames.plate(rng, 1, BLACK)
    face.stamp(shield.pixels(), (0.5, 0.5), (0.95, 0.95))
    return face


def lit_number(kit: Kit) -> Painting:
    """A traffic light's countdown, a fuel price, or a display of your speed. It has no ring."""
    rng = kit.rng
    dark = paints.grey(rng, 5, 35)
    face = frames.plate(rng, 1, dark) if rng.happens(0.6) else frames.circle([(1, dark)])
    glow = rng.choice([(255, 40, 30), (255, 170, 20), (40, 255, 150)])
    digits = kit.lettering()(str(rng.randint(1, 130)))
    face.stamp(digits, (0.5, 0.5), (rng.uniform(0.5, 0.75), rng.uniform(0.4, 0.65)), glow)
    return _dotted(kit, face, dark)


def minimum_speed(kit: Kit) -> Painting:
    rng = kit.rng
    if rng.happens(0.2):
        return _american(kit, _any_value(kit, 55), "MINIMUM/SPEED")
    face = frames.disc(rng)
    _number(kit, face, _any_value(kit), WHITE, largest=0.85)
    return face


def zone(kit: Kit, value: int) -> Painting:
    return _zone_plate(kit, round_limit(kit, value, WHITE), BLACK)


def _zone_plate(kit: Kit, ring: Painting, ink: Colour) -> Painting:
    rng = kit.rng
    aspect = rng.choice([1, 1, rng.uniform(0.62, 0.9)])
    ground = paints.yellow(rng) if rng.happens(0.08) else WHITE
    face = frames.plate(rng, aspect, ground, rng.choice([BLACK, BLACK, None, paints.grey(rng)]))
    height = min(rng.uniform(0.56, 0.68), aspect * rng.uniform(0.72, 0.88))
    middle, word_at = height / 2 + rng.uniform(0.05, 0.1), rng.uniform(0.82, 0.86)
    if rng.happens(0.5):
        middle, word_at = 1 - middle, 1 - word_at
    face.stamp(ring.pixels(), (0.5, middle), (height / aspect, height))
    word = kit.lettering()(rng.choice(_ZONE_WORDS))
    face.stamp(word, (0.5, word_at), (rng.uniform(0.5, 0.8), rng.uniform(0.12, 0.18)), ink)
    half = height / aspect / 2
    face.ring = 0.5 - half, middle - height / 2, 0.5 + half, middle + height / 2
    return face


def end_of_zone(kit: Kit) -> Painting:
    rng = kit.rng
    value, ink = rng.choice([20, 30, 30, 30, 40, 50, 70]), rng.choice([BLACK, paints.grey(rng)])
    if rng.happens(0.35):
        ring = round_limit(kit, value, WHITE)
    else:
        ring = frames.circle([(1, paints.grey(rng)), (rng.uniform(0.72, 0.95), WHITE)])
        _number(kit, ring, value, ink)
    face = _zone_plate(kit, ring, ink)
    face.ring = None
    return (frames.strike_in_red if rng.happens(0.12) else frames.strike_in_black)(face, rng)


def end_of_limit(kit: Kit) -> Painting:
    rng, value = kit.rng, _any_value(kit)
    if rng.happens(0.06):
        lines = [("END", 1.0), (str(_any_value(kit, 55)), 1.5), ("SPEED", 1), ("LIMIT", 1)]
        return text_plate(kit, lines, 0.8, WHITE)
    if rng.happens(0.3):
        face = round_limit(kit, value)
        return (frames.strike_in_red if rng.happens(0.3) else frames.strike_in_black)(face, rng)
    face = frames.ending(rng)
    _number(kit, face, value, rng.choice([BLACK, paints.grey(rng)]), largest=0.85)
    return frames.strike_in_black(face, rng)


def covered_limit(kit: Kit) -> Painting:
    """Taped out at road works, bagged, or showing a number that has no label."""
    rng = kit.rng
    if rng.happens(0.12):
        return round_limit(kit, rng.choice([3, 4, 6, 7, 8, 12, 16, 24, 32, 48, 170, 180, 200]))
    is_plate = rng.happens(0.15)
    face = _american(kit, _any_value(kit, 75)) if is_plate else round_limit(kit, _any_value(kit))
    tape = rng.choice(
        [BLACK, BLACK, paints.orange(rng), paints.red(rng), paints.grey(rng, 60, 200)]
    )
    if rng.happens(0.6):
        width, reach, lean = rng.uniform(0.05, 0.16), rng.uniform(0.3, 0.42), rng.gauss(0, 0.04)
        for side in (-1, 1):
            ends = [(0.5 - reach, 0.5 - side * reach + lean), (0.5 + reach, 0.5 + side * reach)]
            face.line(ends, width, tape)
    else:
        y, width, height = 0.7 if is_plate else 0.5, rng.uniform(0.26, 0.45), rng.uniform(0.1, 0.25)
        corners = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        face.polygon(
            [(0.5 + a * width, y + b * height + rng.gauss(0, 0.025)) for a, b in corners], tape
        )
    return face


def _quantity(kit: Kit, whole: int, unit: str, *, fraction: float) -> Pixels:
    """Such as 3,30 m: its decimals and its unit may be small, raised, or absent."""
    rng, letter = kit.rng, kit.lettering()
    small, unit_size = rng.choice([1, 1, rng.uniform(0.5, 0.8)]), rng.uniform(0.35, 0.72)
    if unit in "tT":
        unit_size = rng.uniform(0.5, 1)
    number, sign = (letter(str(whole)), 1.0), (letter(unit), unit_size)
    if not rng.happens(fraction):
        return in_a_row([number, sign])
    decimals = (
        "5" if unit in "tT" else rng.choice("0123455789") + rng.choice(["", "", "0", "0", "5"])
    )
    if rng.happens(0.3):  # the unit stands in for the point
        parts = [number, (letter(unit), rng.uniform(0.35, 0.55))]
        parts.append((letter(decimals), rng.uniform(0.5, 0.8) if rng.happens(0.8) else 1))
        return in_a_row(parts, raised=1, overhang=rng.choice([0, rng.random()]))
    point = rng.choice([(letter(","), 0.26), (letter("."), 0.16)])
    parts = [number, point, (letter(decimals), small)]
    return in_a_row(parts if unit == "m" and rng.happens(0.2) else [*parts, sign])


def _metres(kit: Kit, longest: int) -> Pixels:
    rng = kit.rng
    if rng.happens(0.08):
        return kit.lettering()(f"{rng.randint(6, 16)}'-{rng.choice('0369')}\"")
    return _quantity(kit, rng.randint(2, longest), "m", fraction=0.8)


def _dimension(kit: Kit, *, upright: bool) -> Painting:
    rng = kit.rng
    is_ring = rng.happens(0.88)
    face = frames.ring(rng) if is_ring else frames.diamond(rng)
    assert face.ground
    edge = face.ground.inradius / SIDE * (rng.uniform(0.92, 1.02) if is_ring else 1.15)
    depth, half = rng.uniform(0.07, 0.15), rng.uniform(0.06, 0.14)
    for side in (-1, 1):
        wedge = [(side * edge, -half), (side * edge, half), (side * (edge - depth), 0)]
        face.polygon(
            [(0.5 + b, 0.5 + a) if upright else (0.5 + a, 0.5 + b) for a, b in wedge], BLACK
        )
    text, free = _metres(kit, 5 if upright else 3), 2 * (edge - depth)
    width = rng.uniform(0.75, 0.92) * (min(2 * edge, 0.72) if upright else free * 1.07)
    height = min(rng.uniform(0.2, 0.36), free * 0.85, width * 0.9)
    face.stamp(text, (0.5, 0.5), (width, height))
    return face


def height_limit(kit: Kit) -> Painting:
    return _dimension(kit, upright=True)


def width_limit(kit: Kit) -> Painting:
    return _dimension(kit, upright=False)


def _tonnes(kit: Kit) -> Pixels:
    rng = kit.rng
    whole = rng.choice(
        [2, 3, 3, 3, 5, 5, 6, 7, 7, 8, 9, 10, 12, 13, 15, 16, 18, 20, 25, 30, 40, 50]
    )
    return _quantity(kit, whole, rng.choice("tttT"), fraction=0.8 if whole < 10 else 0.05)


def weight_limit(kit: Kit) -> Painting:
    rng = kit.rng
    if rng.happens(0.1):
        lines = [("WEIGHT", 1.0), ("LIMIT", 1), (str(rng.choice([3, 5, 10, 15, 20, 25, 40])), 1.4)]
        return text_plate(kit, [*lines, ("TONS", 1)], 0.8, WHITE)
    face, text = frames.ring(rng), _tonnes(kit)
    stretch = min(rng.uniform(0.7, 1.1), 2.2 * text.shape[0] / text.shape[1])
    face.fit(text, rng.uniform(0.75, 0.98), stretch)
    return face


def _over(kit: Kit, upper: Pixels, lower: Pixels) -> Painting:
    face = frames.ring(kit.rng)
    face.place(upper, (0.5, 0.38), (0.5, kit.rng.uniform(0.2, 0.28)))
    face.place(lower, (0.5, 0.64), (0.5, kit.rng.uniform(0.15, 0.24)))
    return face


def axle_limit(kit: Kit) -> Painting:
    axle = np.zeros((30, 80), np.uint8)
    axle[12:18] = axle[:, 4:16] = axle[:, 64:76] = axle[6:24, 34:46] = 255
    return _over(kit, _tonnes(kit), axle)


def length_limit(kit: Kit) -> Painting:
    length = _quantity(kit, kit.rng.randint(6, 20), "m", fraction=0.1)
    return _over(kit, kit.pictogram("no_trucks"), length)


def minimum_distance(kit: Kit) -> Painting:
    gap = _quantity(kit, kit.rng.choice([10, 20, 30, 50, 70, 100]), "m", fraction=0)
    cars = in_a_row([(kit.pictogram("no_motor_vehicles", "no_trucks"), 1)] * 2)
    return _over(kit, gap, cars)
