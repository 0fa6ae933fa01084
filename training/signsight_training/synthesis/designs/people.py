"""Signs that show people walking and cycling."""

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs import frames, paints
from signsight_training.synthesis.designs.figures import figure
from signsight_training.synthesis.designs.kit import Kit
from signsight_training.synthesis.designs.painting import Painting
from signsight_training.synthesis.designs.paints import BLACK, WHITE
from signsight_training.synthesis.designs.symbols import in_a_blue_square, warning


def _on_a_crossing(kit: Kit, crosser: Pixels) -> Pixels:
    """Zebra stripes behind its legs, or two rows of dashes."""
    rng, scene = kit.rng, Painting()
    count, top = rng.randint(3, 6), rng.uniform(0.6, 0.78)
    is_zebra = rng.happens(0.7)
    for stripe in range(count):
        left, right = ((stripe + edge) / (count - 0.45) - 0.5 for edge in (0, 0.55))
        if is_zebra:
            far = [(0.5 + right * 0.72, top), (0.5 + left * 0.72, top)]
            scene.polygon([(0.5 + left, 0.95), (0.5 + right, 0.95), *far], BLACK)
        else:
            for y, scale in ((0.94, 1), (top, 0.72)):
                scene.line([(0.5 + left * scale, y), (0.5 + right * scale, y)], 0.035, BLACK)
    scene.place(crosser, (0.5, 0.54), (0.7, rng.uniform(0.62, 0.8)))
    return scene.mask()


def pedestrians(kit: Kit) -> Painting:
    walker = figure(kit, "walker")
    return warning(kit.rng, _on_a_crossing(kit, walker) if kit.rng.happens(0.65) else walker)


def _pair(kit: Kit) -> Pixels:
    """Two figures, one smaller."""
    rng, pair = kit.rng, Painting(kit.rng.uniform(0.85, 1.35))
    small, side = rng.uniform(0.58, 0.85), rng.choice([-1, 1])
    pair.stamp(figure(kit, "walker"), (0.5 + side * 0.2, 0.5), (rng.uniform(0.45, 0.58), 0.96))
    pair.stamp(figure(kit, "walker"), (0.5 - side * 0.23, 0.98 - small / 2), (small * 0.58, small))
    return pair.mask()


def _running_pair(kit: Kit) -> Pixels:
    rng, pair = kit.rng, Painting(kit.rng.uniform(1.15, 1.7))
    first = figure(kit, "runner")
    second = first if rng.happens(0.3) else figure(kit, "runner")
    for side, child, tall in zip(
        rng.sample([-1, 1], 2), (first, second), (0.98, rng.uniform(0.7, 0.98)), strict=True
    ):
        pair.place(child, (0.5 + side * rng.uniform(0.18, 0.24), 0.99 - tall / 2), (0.52, tall))
    return pair.mask()


def children(kit: Kit) -> Painting:
    """On the American school sign they stand in a pentagon."""
    rng, mark = kit.rng, kit.rng.choice([_pair, _running_pair])(kit)
    if rng.happens(0.8):
        return warning(rng, mark, diamonds=0.1)
    face, ground = Painting(), rng.choice([paints.lime, paints.yellow])(rng)
    house = [(0.5, 0.01), (0.99, 0.48), (0.99, 0.99), (0.01, 0.99), (0.01, 0.48)]
    face.polygon(house, ground)
    face.line([(0.03 + x * 0.94, 0.03 + y * 0.94) for x, y in [*house, house[0]]], 0.02, BLACK)
    is_drawn = rng.happens(0.4) or "children" not in kit.masks
    face.place(mark if is_drawn else kit.pictogram("children"), (0.5, 0.6), (0.66, 0.64))
    return face


def pedestrian_crossing(kit: Kit) -> Painting:
    is_drawn = kit.rng.happens(0.6) or "pedestrians" not in kit.masks
    mark = _on_a_crossing(kit, figure(kit, "walker")) if is_drawn else kit.pictogram("pedestrians")
    return in_a_blue_square(kit.rng, mark)


def cycle_crossing(kit: Kit) -> Painting:
    rider = figure(kit, kit.rng.choice(["cyclist", "cyclist", "bicycle"]))
    return in_a_blue_square(kit.rng, _on_a_crossing(kit, rider) if kit.rng.happens(0.4) else rider)


def path(kit: Kit, *, segregated: bool) -> Painting:
    """For walkers and cyclists: side by side if a line divides it, or else one above the other."""
    rng, face = kit.rng, frames.disc(kit.rng)
    marks = [figure(kit, "bicycle"), _pair(kit) if rng.happens(0.6) else figure(kit, "walker")]
    for side, mark in zip((-1, 1), rng.sample(marks, 2), strict=True):
        at, room = 0.5 + side * rng.uniform(0.2, 0.23), rng.uniform(0.3, 0.38)
        centre, size = ((at, 0.5), (room, 0.55)) if segregated else ((0.5, at), (0.55, room))
        face.place(mark, centre, size, WHITE)
    length, width = rng.uniform(0.75, 0.95), rng.uniform(0.015, 0.045)
    if segregated or rng.happens(0.5):
        face.rectangle((0.5, 0.5), (width, length) if segregated else (length, width), WHITE)
    return face


def living_street(kit: Kit) -> Painting:
    """A grown-up and a child with a ball, before a house and a car."""
    rng = kit.rng
    face, side = frames.blue_plate(rng, rng.choice([1.5, 1.5, 1, 0.7])), rng.choice([-1, 1, 1])
    x, tall = rng.uniform(0.22, 0.28), rng.uniform(0.45, 0.65)
    face.stamp(figure(kit, "walker"), (0.5 - side * x, 0.88 - tall / 2), (0.27, tall), WHITE)
    face.stamp(figure(kit, "walker"), (0.5 + side * (x - 0.05), 0.73), (0.22, 0.3), WHITE)
    face.ellipse((0.5, 0.82), (0.07, 0.07 * face.width / face.height), WHITE)
    face.place(kit.pictogram("car", "no_motor_vehicles"), (0.5, 0.24), (0.22, 0.2), WHITE)
    house = [(0.17, 0.48), (0.17, 0.24), (0.29, 0.11), (0.41, 0.24), (0.41, 0.48), (0.17, 0.48)]
    outline = [(0.5 + side * across, down) for across, down in house]
    if rng.happens(0.6):
        face.polygon(outline, WHITE)
    else:
        face.line(outline, 0.025, WHITE)
    return face
