"""The colours of signs, each as a range: no two countries, and no two years, have the same."""

from signsight_training.synthesis.rng import Rng

Colour = tuple[int, int, int]

WHITE: Colour = (250, 250, 250)
BLACK: Colour = (12, 12, 14)


def red(rng: Rng) -> Colour:
    return rng.randint(165, 245), rng.randint(5, 60), rng.randint(10, 55)


def blue(rng: Rng) -> Colour:
    depth = rng.randint(120, 225)
    return rng.randint(0, 40), round(depth * rng.uniform(0.25, 0.68)), depth


def green(rng: Rng) -> Colour:
    return rng.randint(0, 30), rng.randint(95, 150), rng.randint(50, 100)


def yellow(rng: Rng) -> Colour:
    return 250, rng.randint(170, 230), rng.randint(0, 60)


def orange(rng: Rng) -> Colour:
    return 250, rng.randint(100, 150), rng.randint(0, 45)


def lime(rng: Rng) -> Colour:
    """The fluorescent yellow-green of school signs and backing boards."""
    return rng.randint(185, 230), rng.randint(225, 250), rng.randint(10, 70)


def grey(rng: Rng, darkest: int = 70, lightest: int = 170) -> Colour:
    level = rng.randint(darkest, lightest)
    return level, level, level


def pale(rng: Rng) -> Colour:
    """The ground inside a red border: white, or the yellow of road works and of northern Europe."""
    return yellow(rng) if rng.happens(0.2) else WHITE


def ink_on(ground: Colour) -> Colour:
    return BLACK if sum(ground) > 380 else WHITE
