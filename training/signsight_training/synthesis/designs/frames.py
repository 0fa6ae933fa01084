"""Empty signs of each shape, and the strokes that cancel a sign."""

import math
from collections.abc import Sequence

import numpy as np

from signsight_training.synthesis.designs import paints
from signsight_training.synthesis.designs.painting import SIDE, Ground, Painting
from signsight_training.synthesis.designs.paints import BLACK, WHITE, Colour
from signsight_training.synthesis.rng import Rng

Bands = Sequence[tuple[float, Colour]]
"""From the edge inwards: the share of the radius at which each colour begins."""


def regular(sides: int, turn: float, bands: Bands, rounding: float = 0) -> Painting:
    """A polygon whose first side faces `turn` degrees clockwise from the right."""
    angles = math.radians(turn) + np.arange(sides) * math.tau / sides
    steps = np.linspace(0, math.tau / sides, 5 if rounding else 1)
    corners = np.exp(1j * (angles + math.pi / sides))[:, None] / math.cos(math.pi / sides)
    arcs = np.exp(1j * (angles[:, None] + steps))

    def outline(inradius: float) -> np.ndarray:
        radius = max(0, rounding - (1 - inradius))
        return np.asarray(
            (corners * (inradius - radius) + arcs * radius).view(float).reshape(-1, 2)
        )

    low, high = outline(1).min(axis=0), outline(1).max(axis=0)
    width, height = high - low
    face, scale = Painting(width / height), (SIDE - 1) / max(width, height)
    for inradius, colour in bands:
        face.pen.polygon(((outline(inradius) - low) * scale).ravel().tolist(), colour)
    normals = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    face.ground = Ground(tuple(-low * scale), bands[-1][0] * scale, normals)
    return face


def circle(bands: Bands) -> Painting:
    return regular(40, 0, bands)


def ring(rng: Rng, ground: Colour | None = None) -> Painting:
    rim = rng.choice([1, 1, 0.975, 0.95])
    inner = rim - rng.uniform(0.14, 0.31)
    return circle([(1, WHITE), (rim, paints.red(rng)), (inner, ground or paints.pale(rng))])


def disc(rng: Rng, ground: Colour | None = None) -> Painting:
    return circle([(1, WHITE), (rng.choice([1, 0.97, 0.95, 0.91]), ground or paints.blue(rng))])


def triangle(rng: Rng, *, point_down: bool = False, ground: Colour | None = None) -> Painting:
    rim = rng.choice([1, 1, 0.96, 0.92])
    # Give-way signs have the widest borders: in the United States, half the sign.
    border = rng.uniform(0.13, 0.56 if point_down else 0.42)
    edge = WHITE if rng.happens(0.85) else rng.choice([BLACK, paints.yellow(rng), paints.blue(rng)])
    bands = [(1, edge), (rim, paints.red(rng)), (rim - border, ground or paints.pale(rng))]
    return regular(3, -90 if point_down else 90, bands, rounding=rng.uniform(0.05, 0.3))


def diamond(rng: Rng, ground: Colour | None = None) -> Painting:
    ground, rim = ground or paints.yellow(rng), rng.choice([1, 0.97, 0.95])
    bands = [(1, ground), (rim, BLACK), (rim - rng.uniform(0.03, 0.07), ground)]
    return regular(4, 45, bands, rounding=rng.uniform(0.05, 0.22))


def plate(
    rng: Rng, aspect: float, ground: Colour, border: Colour | None = None, width: float = 0
) -> Painting:
    """A rectangle. `width` is its border's, as a share of its shorter side."""
    face = Painting(aspect)
    short = min(face.width, face.height)
    rim, corner = rng.choice([0, 0.015, 0.03]) * short, rng.uniform(0, 0.11) * short
    line = (width or rng.uniform(0.012, 0.04)) * short
    for inset, colour in ((0, ground), (rim, border or ground), (rim + line, ground)):
        box = (
            round(inset),
            round(inset),
            round(face.width - 1 - inset),
            round(face.height - 1 - inset),
        )
        face.pen.rounded_rectangle(box, round(max(0, corner - inset)), colour)
    return face


def blue_plate(rng: Rng, aspect: float, ground: Colour | None = None) -> Painting:
    return plate(rng, aspect, ground or paints.blue(rng), WHITE if rng.happens(0.75) else None)


def strike(
    face: Painting, colour: Colour, width: float, *, rising: bool, lines: int = 1, lean: float = 1
) -> None:
    """From edge to edge, as one band or several thin lines. With no `lean` it is upright."""
    alpha = face.image.getchannel("A")
    foot = 0.5 + lean * (-0.5 if rising else 0.5)
    for line in range(lines):
        shift = (line - (lines - 1) / 2) * width / lines * 1.41
        ends = [(foot + shift, 1), (1 - foot + shift, 0)]
        face.line(ends, width / lines * (1 if lines == 1 else 0.55), colour)
    face.image.putalpha(alpha)


def strike_in_red(face: Painting, rng: Rng) -> Painting:
    strike(face, paints.red(rng), rng.uniform(0.04, 0.13), rising=rng.happens(0.85))
    return face


def strike_in_black(face: Painting, rng: Rng) -> Painting:
    lines = rng.choice([1, 1, 3, 4, 5, 5])
    ink = BLACK if rng.happens(0.75) else paints.grey(rng, 30, 90)
    strike(
        face,
        ink,
        rng.uniform(0.08 if lines == 1 else 0.15, 0.25),
        rising=rng.happens(0.93),
        lines=lines,
        lean=rng.uniform(0.1, 1) if lines == 1 and rng.happens(0.5) else 1,
    )
    return face


def ending(rng: Rng) -> Painting:
    """The plain disc on which a ban is struck out."""
    ground, rim = paints.pale(rng), rng.choice([1, 0.97])
    edge = rng.choice([BLACK, BLACK, paints.grey(rng), ground])
    if rng.happens(0.08):  # Vietnam and its neighbours
        return circle([(1, paints.blue(rng)), (rng.uniform(0.78, 0.88), WHITE)])
    return circle([(1, ground), (rim, edge), (rim - rng.uniform(0.02, 0.08), ground)])
