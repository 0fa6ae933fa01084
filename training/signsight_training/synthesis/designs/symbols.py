"""Signs whose symbol is plain geometry, and so can be drawn in more ways than any artwork shows."""

import numpy as np

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs import arrows, frames, paints, plates
from signsight_training.synthesis.designs.kit import Kit
from signsight_training.synthesis.designs.painting import SIDE, Painting, trimmed
from signsight_training.synthesis.designs.paints import BLACK, WHITE, Colour
from signsight_training.synthesis.rng import Rng


def warning(
    rng: Rng, mark: Pixels, diamonds: float = 0.25, ground: Colour | None = None
) -> Painting:
    is_diamond = rng.happens(diamonds)
    face = frames.diamond(rng, ground) if is_diamond else frames.triangle(rng)
    if not is_diamond and rng.happens(0.04):  # China's
        face = frames.regular(
            3, 90, [(1, BLACK), (rng.uniform(0.7, 0.85), paints.yellow(rng))], 0.2
        )
    face.fit(mark, rng.uniform(0.64, 0.92 if is_diamond else 1.03), rng.log_uniform(0.85, 1.18))
    return face


def order(rng: Rng, mark: Pixels) -> Painting:
    face = frames.disc(rng)
    face.fit(mark, rng.uniform(0.7, 0.93), rng.log_uniform(0.9, 1.1), WHITE)
    return face


def prohibition(rng: Rng, mark: Pixels, *, struck: bool, rising: bool = False) -> Painting:
    face = frames.ring(rng)
    bar, width, is_behind = _border_colour(face), rng.uniform(0.05, 0.11), rng.happens(0.25)
    if struck and is_behind:
        frames.strike(face, bar, width, rising=rising)
    face.fit(mark, rng.uniform(0.74, 0.97), rng.log_uniform(0.88, 1.14))
    if struck and not is_behind:
        frames.strike(face, bar, width, rising=rising)
    return face


def _border_colour(ring: Painting) -> Colour:
    red, green, blue = np.asarray(ring.image)[SIDE // 2, 8, :3].tolist()
    return red, green, blue


def stop(kit: Kit) -> Painting:
    rng = kit.rng
    red, rim = paints.red(rng), rng.choice([1, 1, 0.98])
    face = frames.regular(8, 0, [(1, red), (rim, WHITE), (rim - rng.uniform(0.02, 0.1), red)])
    word = kit.lettering(american=rng.happens(0.5))(
        rng.choice(["STOP"] * 12 + ["PARE", "ALTO", "DUR"])
    )
    face.stamp(word, (0.5, 0.5), (rng.uniform(0.68, 0.86), rng.uniform(0.27, 0.42)), WHITE)
    return face


def give_way(kit: Kit) -> Painting:
    rng = kit.rng
    face = frames.triangle(rng, point_down=True)
    assert face.ground
    if rng.happens(0.25):
        letter, room = kit.lettering(), face.ground.inradius / SIDE
        words = rng.choice(["YIELD", "YIELD", "GIVE/WAY", "CEDA/EL PASO"]).split("/")
        ink = paints.red(rng) if len(words) == 1 and rng.happens(0.7) else BLACK
        for row, word in enumerate(words):
            y = face.ground.centre[1] / face.height + room * (row * 0.85 - 0.55)
            face.stamp(letter(word), (0.5, y), (room * (2.1 - row * 0.7), room * 0.62), ink)
    return face


def priority_road(kit: Kit) -> Painting:
    rng = kit.rng
    core, edge = rng.uniform(0.5, 0.74), rng.choice([BLACK, WHITE, paints.grey(rng)])
    bands = [
        (1, edge),
        (rng.uniform(0.94, 0.98), WHITE),
        (core + 0.025, rng.choice([BLACK, WHITE])),
    ]
    return frames.regular(4, 45, [*bands, (core, paints.yellow(rng))], rng.uniform(0, 0.15))


def end_of_priority_road(kit: Kit) -> Painting:
    return frames.strike_in_black(priority_road(kit), kit.rng)


def no_entry(kit: Kit) -> Painting:
    rng = kit.rng
    face, is_worded = frames.disc(rng, paints.red(rng)), rng.happens(0.2)
    bar = rng.uniform(0.66, 0.88), rng.uniform(0.13, 0.17 if is_worded else 0.26)
    face.rectangle((0.5, 0.5), bar, paints.yellow(rng) if rng.happens(0.08) else WHITE)
    if not is_worded:
        return face
    letter = kit.lettering(american=True)
    for word, y in (("DO NOT", 0.28), ("ENTER", 0.72)):
        face.stamp(letter(word), (0.5, y), (rng.uniform(0.52, 0.62), 0.14), WHITE)
    if rng.happens(0.4):
        return face
    square = frames.plate(rng, 1, WHITE)
    square.stamp(face.pixels(), (0.5, 0.5), (0.95, 0.95))
    return square


def no_vehicles(kit: Kit) -> Painting:
    return frames.ring(kit.rng)


def end_of_all_limits(kit: Kit) -> Painting:
    return frames.strike_in_black(frames.ending(kit.rng), kit.rng)


def no_waiting(kit: Kit, *, crossed: bool) -> Painting:
    rng = kit.rng
    face = frames.ring(rng, paints.blue(rng))
    red, width = _border_colour(face), rng.uniform(0.06, 0.14)
    if rng.happens(0.15):  # Germany shows where the ban begins and ends
        pointer = arrows.arrow(rng, arrows.straight(rng.choice([0, 180])), weight=0.6)
        face.place(pointer, (0.5, rng.choice([0.24, 0.76])), (0.3, 0.14), WHITE)
    elif not crossed and rng.happens(0.12):  # parking on alternate sides
        letter = kit.lettering()
        if rng.happens(0.5):
            days = letter(rng.choice(["I", "II", "1-15", "16-31"]))
            face.place(days, rng.choice([(0.5, 0.5), (0.62, 0.36)]), (0.3, 0.4), WHITE)
        else:
            first, last = rng.choice([("1", "15"), ("16", "31")])
            for day, centre in ((first, (0.31, 0.54)), (last, (0.68, 0.46))):
                face.place(letter(day), centre, (0.2, 0.2), WHITE)
    frames.strike(face, red, width, rising=False)
    if crossed:
        frames.strike(face, red, width, rising=True)
    return face


def no_right_turn(kit: Kit) -> Painting:
    rng = kit.rng
    turn = arrows.arrow(rng, arrows.right_turn(rng), headless=rng.happens(0.15))
    return prohibition(rng, turn, struck=True, rising=rng.happens(0.5))


def no_u_turn(kit: Kit) -> Painting:
    rng = kit.rng
    turn = arrows.arrow(rng, arrows.u_turn(rng), weight=0.85, headless=rng.happens(0.15))
    return prohibition(rng, turn, struck=True, rising=rng.happens(0.3))


def pointing(kit: Kit, low: float, high: float) -> Painting:
    """An arrow between two angles: keep right falls at 30 degrees in Vietnam, and 45 in Europe."""
    rng = kit.rng
    return order(rng, arrows.arrow(rng, arrows.straight(rng.uniform(low, high))))


def turn_right(kit: Kit) -> Painting:
    rng = kit.rng
    if rng.happens(0.4):
        return pointing(kit, 0, 0)
    return order(rng, arrows.arrow(rng, arrows.right_turn(rng)))


def go_straight_or_right(kit: Kit) -> Painting:
    return order(kit.rng, arrows.straight_or_right(kit.rng))


def bend_right(kit: Kit) -> Painting:
    rng = kit.rng
    path = arrows.right_turn(rng, rng.uniform(45, 90))
    return warning(rng, arrows.arrow(rng, path, headless=rng.happens(0.6)))


def _opposed(rng: Rng) -> Pixels:
    gap = rng.uniform(0.36, 0.52)
    down, up = [complex(-gap, -1), complex(-gap, 1)], [complex(gap, 1), complex(gap, -1)]
    return arrows.arrow(rng, down, up, weight=0.8)


def two_way_traffic(kit: Kit) -> Painting:
    return warning(kit.rng, _opposed(kit.rng))


def give_way_to_oncoming(kit: Kit) -> Painting:
    rng, face = kit.rng, frames.ring(kit.rng)
    apart, height = rng.uniform(0.1, 0.14), rng.uniform(0.42, 0.58)
    for side, ink in ((-1, BLACK), (1, _border_colour(face))):
        pointer = arrows.arrow(rng, arrows.straight(-90 * side), weight=rng.uniform(0.6, 1.1))
        face.stamp(pointer, (0.5 + side * apart, 0.5), (rng.uniform(0.12, 0.22), height), ink)
    return face


def priority_over_oncoming(kit: Kit) -> Painting:
    rng = kit.rng
    face = frames.blue_plate(rng, rng.choice([1, 1, 0.67]))
    for x, angle, ink in ((0.32, 90, paints.red(rng)), (0.68, -90, WHITE)):
        size = rng.uniform(0.22, 0.34), rng.uniform(0.55, 0.8)
        face.stamp(arrows.arrow(rng, arrows.straight(angle)), (x, 0.5), size, ink)
    return face


def priority_at_next_junction(kit: Kit) -> Painting:
    rng, mask = kit.rng, np.zeros((100, 100), np.uint8)
    half, thin, level = rng.randint(10, 17), rng.randint(3, 6), rng.randint(50, 66)
    for row in range(100):
        reach = min(half, row * half // 22)
        mask[row, 50 - reach : 51 + reach] = 255
    left, right = rng.choice([(12, 88), (12, 88), (20, 80), (50, 88), (12, 50)])
    mask[level - thin : level + thin, left:right] = 255
    return warning(rng, trimmed(mask), diamonds=0)


def _humps(rng: Rng, count: int) -> Pixels:
    height, base = rng.uniform(12, 28), rng.uniform(3, 12)
    across = np.clip(np.linspace(-1, 1, 120) * rng.uniform(1, 1.7 if count == 1 else 1.2), -1, 1)
    profile = np.abs(np.sin((across + 1) / 2 * np.pi * count)) ** rng.uniform(0.6, 2)
    return trimmed(((np.arange(44)[::-1, None] < base + height * profile) * 255).astype(np.uint8))


def bumps(kit: Kit, count: int) -> Painting:
    return warning(kit.rng, _humps(kit.rng, count))


def in_a_blue_square(rng: Rng, mark: Pixels) -> Painting:
    face = frames.blue_plate(rng, rng.choice([1, 1, 1, 0.7]))
    inner = frames.regular(3, 90, [(1, paints.pale(rng) if rng.happens(0.2) else WHITE)])
    inner.fit(mark, rng.uniform(0.78, 1), rng.log_uniform(0.88, 1.14))
    face.stamp(inner.pixels(), (0.5, 0.49), (rng.uniform(0.76, 0.92), rng.uniform(0.68, 0.84)))
    return face


def speed_bump_square(kit: Kit) -> Painting:
    return in_a_blue_square(kit.rng, _humps(kit.rng, 1))


def no_passing(kit: Kit) -> Painting:
    rng = kit.rng
    face, car = frames.ring(rng), kit.pictogram("expressway", "car")
    inks = [_border_colour(face), BLACK] if rng.happens(0.9) else [BLACK, BLACK]
    size = rng.uniform(0.26, 0.31), rng.uniform(0.2, 0.28)
    for side, ink in zip((-1, 1), inks, strict=True):
        face.stamp(car, (0.5 + side * (size[0] / 2 + 0.02), 0.5), size, ink)
    return face


def one_way(kit: Kit) -> Painting:
    rng = kit.rng
    if rng.happens(0.7):
        face = frames.blue_plate(rng, rng.choice([1, 1, rng.uniform(0.6, 0.8)]))
        shape = arrows.arrow(rng, arrows.straight(-90), weight=rng.uniform(1, 1.5))
        face.stamp(shape, (0.5, 0.5), (rng.uniform(0.36, 0.68), rng.uniform(0.7, 0.88)), WHITE)
        return face
    face = frames.blue_plate(rng, rng.uniform(1.6, 3.2))
    shape = arrows.arrow(rng, arrows.straight(rng.choice([0, 180]), 1.5), weight=1.4)
    face.stamp(shape, (0.5, 0.5), (rng.uniform(0.75, 0.9), rng.uniform(0.55, 0.8)), WHITE)
    return face


def dead_end(kit: Kit) -> Painting:
    rng = kit.rng
    if rng.happens(0.1):
        return plates.worded_diamond(kit, rng.choice(["DEAD/END", "NO/OUTLET"]))
    face = frames.blue_plate(rng, rng.choice([1, 1, rng.uniform(0.62, 0.8)]))
    top, foot = rng.uniform(0.2, 0.36), rng.uniform(0.84, 0.95)
    if rng.happens(0.2):  # but not for cyclists or walkers
        top = rng.uniform(0.45, 0.55)
        face.place(kit.pictogram("cycle_path", "footpath"), (0.5, 0.2), (0.5, 0.24), WHITE)
        face.rectangle((0.5, top - 0.08), (0.06, 0.16), WHITE)
    face.rectangle((0.5, (top + foot) / 2), (rng.uniform(0.14, 0.28), foot - top), WHITE)
    width, height, edge = (
        rng.uniform(0.42, 0.72),
        rng.uniform(0.12, 0.22),
        rng.choice([0, 0.03, 0.05]),
    )
    face.rectangle((0.5, top), (width + edge, height + edge), WHITE)
    face.rectangle((0.5, top), (width, height), paints.red(rng))
    return face


def parking(kit: Kit) -> Painting:
    rng = kit.rng
    lines: list[tuple[str | Pixels, float]] = [("P", rng.uniform(1.6, 3))]
    aspect = rng.choice([1, 1, rng.uniform(0.62, 0.8)])
    if rng.happens(0.4):
        below = kit.pictogram("no_motor_vehicles", "no_trucks", "no_buses", "disabled_access")
        pointer = arrows.arrow(rng, arrows.straight(rng.choice([0, 180])))
        lines.append((below if rng.happens(0.7) else pointer, 1))
        aspect = rng.uniform(0.62, 0.9)
    face = frames.blue_plate(rng, aspect)
    plates.write(kit, face, lines, WHITE)
    return face


def chevron(kit: Kit) -> Painting:
    rng = kit.rng
    pair = [BLACK, paints.yellow(rng)] if rng.happens(0.5) else [paints.red(rng), WHITE]
    ground, ink = rng.sample(
        rng.choice([pair, pair, [rng.choice([BLACK, paints.blue(rng)]), WHITE]]), 2
    )
    count = rng.choice([1, 1, 1, 2, 3])
    face, width = frames.plate(rng, count * rng.uniform(0.72, 1), ground), rng.uniform(0.28, 0.42)
    back = [(0.12, 0.06), (0.88 - width, 0.5), (0.12, 0.94)]
    shape = back + [(x + width, y) for x, y in reversed(back)]
    for place in range(count):
        face.polygon([((x + place) / count, y) for x, y in shape], ink)
    return face


def road_work_ahead(kit: Kit) -> Painting:
    text = kit.rng.choice(["ROAD/WORK/AHEAD", "ROAD/WORK/500 FT", "ROAD/WORK"])
    return plates.worded_diamond(kit, text, paints.orange(kit.rng))
