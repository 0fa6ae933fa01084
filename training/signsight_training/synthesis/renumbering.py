"""Writes other numbers on pictures of a numbered sign.

Shown only a plate's 25, 40 and 50, a network learns no more than tells those apart, and reads a 60
as 50. The same plates with other numbers make it read the digits.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from signsight_core.detection import Pixels
from signsight_core.geometry import widen
from signsight_core.labels import limit_on
from signsight_training.catalogue import LABELS, OTHER, SPEED_LIMITS
from signsight_training.synthesis.designs.kit import Kit
from signsight_training.synthesis.photos import Photo
from signsight_training.synthesis.rng import Rng

_NUMBER = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?![\d.,])")
_SMALLEST = 26
_MOST_A_LABEL = 80
_LEAST_SHARE_FOUND = 0.25
_WORKING_HEIGHT = 96


@dataclass(frozen=True)
class Blank:
    """A photo of a sign, enlarged, with its number painted out."""

    photo: Photo
    number: str
    place: tuple[int, int, int, int]
    """The number's left, top, width and height."""
    ink: tuple[float, ...]
    softness: float

    @property
    def label(self) -> str:
        return self.photo.label


def blanks_of(photos: Iterable[Photo]) -> list[Blank]:
    """Of each label whose number can be found on its pictures, as a class id's cannot."""
    by_label = defaultdict(list)
    for photo in photos:
        if min(photo.sides) >= _SMALLEST:
            by_label[photo.label].append(photo)
    blanks = []
    for label, group in by_label.items():
        numbers = _NUMBER.findall(label)
        if len(numbers) == 1 and (len(numbers[0]) > 1 or limit_on(label)):
            tried = Rng(label).sample(group, min(_MOST_A_LABEL, len(group)))
            found = [blank for photo in tried if (blank := _blank(photo, numbers[0]))]
            blanks += found if len(found) >= _LEAST_SHARE_FOUND * len(tried) else []
    return blanks


def renumbered(blank: Blank, labels: Collection[str], kit: Kit) -> tuple[Photo, frozenset[str]]:
    """The sign with a new number, and which of the model's `labels` are right for it."""
    rng, digits = kit.rng, len(blank.number)
    step = 5 if int(blank.number) % 5 == 0 else 1
    # Its own number too, so that the retouching is no clue.
    number = blank.number
    if rng.happens(0.75):
        lowest, highest = max(step, 10 ** (digits - 1)), 10**digits - 1
        highest = min(highest, max(SPEED_LIMITS)) if limit_on(blank.label) else highest
        number = str(rng.randrange(lowest, highest + 1, step))
    x, y, width, height = blank.place
    mask = np.zeros(blank.photo.pixels.shape[:2], np.float32)
    lettered = kit.lettering(american=rng.happens(0.5))(number)
    mask[y : y + height, x : x + width] = cv2.resize(lettered, (width, height)) / 255
    cover = cv2.GaussianBlur(mask, (0, 0), blank.softness)[..., None]
    pixels = (blank.photo.pixels * (1 - cover) + cover * np.array(blank.ink)).astype(np.uint8)

    label = _NUMBER.sub(number, blank.label)
    if label in labels:
        accepted = {label}
    elif limit_on(label) and blank.label not in LABELS:
        accepted = {OTHER, f"speed_limit_{number}"}  # the user has no name for it, but we may
    else:
        accepted = {OTHER}
    return Photo(pixels, blank.photo.box, label), frozenset(accepted)


def _blank(photo: Photo, number: str) -> Blank | None:
    scale = _WORKING_HEIGHT / photo.sides[1]
    pixels = np.asarray(cv2.resize(photo.pixels, None, fx=scale, fy=scale), np.uint8)
    x1, y1, x2, y2 = (edge * scale for edge in photo.box)
    left, top, right, bottom = (max(0, round(edge)) for edge in widen((x1, y1, x2, y2), -0.04))
    face = pixels[top:bottom, left:right]
    rgb = face[..., :3]
    # Dark digits in the brightest channel, where a red ring is light. Then light digits.
    for levels in (255 - rgb.max(axis=2), rgb.min(axis=2)):
        digits = _digits(levels, len(number))
        if digits is None:
            continue
        inked = np.argsort(levels[digits > 0])
        ink = face[digits > 0][inked[len(inked) * 2 // 3 :]].mean(axis=0)
        covered = cv2.dilate(digits, np.ones((7, 7), np.uint8)) > 0
        around = (cv2.dilate(digits, np.ones((11, 11), np.uint8)) > 0) & ~covered
        face[covered] = np.median(face[around], axis=0)
        x, y, width, height = cv2.boundingRect(digits)
        blanked = Photo(pixels, (x1, y1, x2, y2), photo.label)
        place = left + x, top + y, width, height
        return Blank(blanked, number, place, tuple(ink), max(0.5, 0.45 * scale))
    return None


def _digits(levels: Pixels, count: int) -> Pixels | None:
    """A mask of the tallest row of marks, if it has `count` of them and they could be digits."""
    height, width = levels.shape
    middle = levels[height // 4 : -height // 6, width // 4 : -width // 4]
    threshold, _ = cv2.threshold(middle, 0, 1, cv2.THRESH_OTSU)
    _, parts, stats, centres = cv2.connectedComponentsWithStats((levels > threshold).view(np.uint8))
    x, y, wide, tall, area = stats.T
    is_glyph = (x > 0) & (y > 0) & (x + wide < width) & (y + tall < height)
    is_glyph &= (tall > 0.2 * height) & (tall < 0.7 * height) & (wide < 1.05 * tall)
    is_glyph &= area > 0.2 * wide * tall
    is_glyph[0] = False
    if not is_glyph.any():
        return None
    tallest = int((tall * is_glyph).argmax())
    is_level = np.abs(centres[:, 1] - centres[tallest, 1]) < 0.2 * tall[tallest]
    row = np.flatnonzero(is_glyph & is_level & (tall > 0.8 * tall[tallest]))
    is_central = abs(centres[row, 0].mean() / width - 0.5) < 0.12
    return np.isin(parts, row).view(np.uint8) if len(row) == count and is_central else None
