"""Lifts the pictogram off a drawing, so that it can be painted in other countries' frames."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from signsight_core.detection import Pixels
from signsight_training.synthesis.designs.painting import trimmed

Family = Literal["triangle", "diamond", "ring", "disc", "square"]


@dataclass(frozen=True)
class Pictogram:
    mark: Pixels
    """A mask if it is of one ink, and otherwise RGBA."""
    family: Family | None
    """Of the sign that it came from. An icon has none."""
    is_struck: bool
    """Whether a red bar runs through it to the ring."""


def lift_pictogram(rgba: Pixels) -> Pictogram | None:
    """None for a drawing that is of no usual family, or shows nothing."""
    solid = rgba[..., 3] > 127
    rgb = rgba[..., :3].astype(np.int16)
    is_red = solid & (rgb[..., 0] > rgb[..., 1] * 2 + 20) & (rgb[..., 0] > rgb[..., 2] + 60)
    rim = _shrunk(solid, 0.94) & ~_shrunk(solid, 0.86)
    family = _family(solid, np.median(rgb[rim], axis=0))
    if family is None:
        return None
    if family in ("triangle", "ring"):
        inside = _shrunk(_shrunk(solid, 0.86) & ~is_red, 0.94)
    else:
        inside = _shrunk(solid, 0.85 if family == "diamond" else 0.89)
    if not inside.any():
        return None
    ground = np.median(rgb[rim], axis=0)
    if family in ("triangle", "ring", "diamond"):
        ground = np.percentile(rgb[inside], 75, axis=0)
        if ground[0] < 200:
            return None
    contrast = np.abs(rgb - ground).max(axis=2)
    alpha = (np.clip((contrast - 50) / 120, 0, 1) * inside * 255).astype(np.uint8)
    inked = rgb[alpha > 250]
    if len(inked) < 0.02 * inside.sum():
        return None
    is_plain = (np.ptp(inked, axis=1) > 110).mean() < 0.04 and inked.mean(axis=1).std() < 45
    if family in ("disc", "square") and (rgb[inside].max(axis=1) < 70).mean() > 0.02:
        is_plain = False  # black on a white panel
    is_struck = family == "ring" and (is_red & inside & ~_shrunk(inside, 0.93)).sum() > 25
    mark = alpha if is_plain else np.dstack([rgba[..., :3], np.minimum(alpha, 85) * 3])
    return Pictogram(trimmed(mark), family, bool(is_struck))


def _family(solid: np.ndarray, rim: np.ndarray) -> Family | None:
    height, width = solid.shape
    filled, (red, green, blue) = solid.mean(), rim
    is_red, is_blue = red > 2 * green + 20, blue > red + 60 and blue > green
    if filled > 0.93:
        return "square" if is_blue else None
    if 0.75 < filled < 0.81 and 0.95 < width / height < 1.05:
        return "ring" if is_red else "disc" if is_blue else None
    if filled < 0.68 and solid[height * 9 // 10].mean() > 0.8:
        return "triangle" if is_red else None
    is_diamond = 0.47 < filled < 0.62 and solid[height // 2].mean() > 0.95
    return "diamond" if is_diamond and blue < 120 else None


def _shrunk(region: np.ndarray, scale: float) -> np.ndarray:
    """The region's convex hull, scaled about its centre."""
    filled = np.zeros(region.shape, np.uint8)
    if region.any():
        points = cv2.findNonZero(region.astype(np.uint8)).reshape(-1, 2)
        hull = cv2.convexHull(points).reshape(-1, 2)
        cv2.fillConvexPoly(filled, hull, 1)
        centre = np.argwhere(filled).mean(axis=0)[::-1]
        filled[:] = 0
        cv2.fillConvexPoly(filled, (centre + (hull - centre) * scale).round().astype(np.int32), 1)
    return filled.view(bool)
