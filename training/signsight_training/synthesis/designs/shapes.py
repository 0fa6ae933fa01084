"""Things that are only sign-shaped: logos, wheels, flowers, lamps, pylons and arrowheads."""

import cmath
import math

from signsight_training.synthesis.designs import arrows, frames, paints
from signsight_training.synthesis.designs.kit import Design, Kit
from signsight_training.synthesis.designs.lettering import place_name
from signsight_training.synthesis.designs.painting import Painting
from signsight_training.synthesis.designs.paints import BLACK, WHITE


def _logo(kit: Kit) -> Painting:
    rng = kit.rng
    outer, inner = rng.colour(), rng.choice([rng.colour(), WHITE, paints.yellow(rng)])
    sides, turn = rng.choice([(40, 0), (40, 0), (4, 0), (4, 45), (5, 90), (6, 0)])
    face = frames.regular(sides, turn, [(1, outer), (rng.uniform(0.6, 0.95), inner)], 0.1)
    mark = (
        kit.scribble()
        if rng.happens(0.5)
        else kit.lettering()(place_name(rng)[: rng.randint(2, 4)])
    )
    face.fit(mark, rng.uniform(0.6, 1), ink=rng.colour())
    return face


def _wheel(kit: Kit) -> Painting:
    """Or a clock, or a fan."""
    rng = kit.rng
    hub = paints.grey(rng, 110, 240)
    face = frames.circle([(1, paints.grey(rng, 5, 70)), (rng.uniform(0.6, 0.9), hub)])
    spokes, start, width = rng.randint(3, 12), rng.random(), rng.uniform(0.02, 0.1)
    for spoke in range(spokes):
        end = cmath.rect(0.36, start + math.tau * spoke / spokes)
        face.line([(0.5, 0.5), (0.5 + end.real, 0.5 + end.imag)], width, BLACK)
    return face


def _flower(kit: Kit) -> Painting:
    rng, face = kit.rng, Painting()
    petal = rng.choice([WHITE, WHITE, paints.yellow(rng), paints.red(rng), paints.blue(rng)])
    count, start, size = rng.randint(4, 9), rng.random(), rng.uniform(0.25, 0.45)
    for index in range(count):
        at = cmath.rect(rng.uniform(0.2, 0.28), start + math.tau * index / count)
        face.ellipse((0.5 + at.real, 0.5 + at.imag), (size, size), petal)
    heart = rng.choice([paints.yellow(rng), paints.orange(rng), WHITE, BLACK])
    face.ellipse((0.5, 0.5), (rng.uniform(0.25, 0.5), rng.uniform(0.25, 0.5)), heart)
    return face


def _lattice(kit: Kit) -> Painting:
    """Struts that enclose a triangle of whatever is behind them."""
    rng, face = kit.rng, Painting()
    metal = rng.choice([paints.grey(rng, 10, 220), paints.grey(rng, 10, 90), (110, 70, 50)])
    width, tip = rng.uniform(0.015, 0.08), (rng.uniform(0.35, 0.65), 0.95)
    face.line([(0.03, 0.08), (0.97, rng.uniform(0.03, 0.2)), tip, (0.03, 0.08)], width, metal)
    for _ in range(rng.randint(0, 5)):
        face.line([(0, rng.random()), (1, rng.random())], width * rng.uniform(0.4, 1), metal)
    return face


def _lantern(kit: Kit) -> Painting:
    rng, face = kit.rng, Painting(kit.rng.uniform(0.7, 1.1))
    iron, foot = paints.grey(rng, 5, 80), rng.uniform(0.04, 0.2)
    glass = [(0.08, 0.25), (0.92, 0.25), (0.5 + foot, 0.92), (0.5 - foot, 0.92)]
    face.polygon(glass, rng.choice([WHITE, paints.grey(rng, 150, 240), (250, 225, 150)]))
    face.line([*glass, glass[0]], rng.uniform(0.02, 0.09), iron)
    face.polygon([(0.02, 0.26), (0.5, rng.uniform(0, 0.18)), (0.98, 0.26)], iron)
    return face


def _arrowhead(kit: Kit) -> Painting:
    """As on the boards over a motorway's lanes."""
    rng = kit.rng
    ground = rng.choice([paints.blue, paints.green, paints.yellow, paints.pale])(rng)
    face, ink = frames.plate(rng, rng.uniform(0.9, 1.5), ground), paints.ink_on(ground)
    if rng.happens(0.5):
        face.polygon([(0.1, 0.25), (0.9, 0.25), (0.5, 0.9)], ink)
        face.rectangle((0.5, 0.15), (rng.uniform(0.1, 0.3), 0.3), ink)
    else:
        shape = arrows.arrow(rng, arrows.straight(rng.choice([90, 90, 45, 135]), 0.6), weight=1.3)
        face.stamp(shape, (0.5, 0.5), (0.8, 0.8), ink)
    return face


def _mirror(kit: Kit) -> Painting:
    """A traffic mirror: a red and white rim about a picture of nothing."""
    rng = kit.rng
    face = frames.circle([(1, paints.red(rng)), (0.82, paints.grey(rng, 60, 190))])
    for step in range(0, 360, 60):
        face.pen.arc((0, 0, face.width - 1, face.height - 1), step, step + 30, WHITE, 13)
    face.fit(kit.scribble(), 1, ink=paints.grey(rng, 20, 240))
    return face


SHAPES: list[Design] = [_logo, _logo, _wheel, _flower, _lattice, _lantern, _arrowhead, _mirror]
