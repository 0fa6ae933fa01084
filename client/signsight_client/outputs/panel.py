"""The overlay's corner: the limit in force, and the last signs passed."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from signsight_client.drawn.signs import sign_face
from signsight_core.detection import Pixels
from signsight_drives.watcher import Update

_BACK, _TEXT, _UNKNOWN = (22, 26, 32), (225, 229, 235), (120, 128, 140)
_SMALLEST_TILE = 28


def draw_panel(picture: Pixels, update: Update, unit: str | None) -> None:
    """Draws on `picture` itself, at the bottom left, where signs are rare."""
    height, width = picture.shape[:2]
    tile = min(max(width, height) // 20, width // 9)
    if tile < _SMALLEST_TILE or height < 4 * tile:
        tile = min(_SMALLEST_TILE, width // 9, height // 4)
    if tile >= _SMALLEST_TILE // 2:
        crops = tuple(event.crop for event in reversed(update.recent) if event.crop)
        panel, margin = _panel(update.limit, _caption(update, unit), crops, tile), tile // 4
        bottom = height - margin
        picture[bottom - panel.shape[0] : bottom, margin : margin + panel.shape[1]] = panel


def _caption(update: Update, unit: str | None) -> str:
    if update.backwards:
        return "rear"
    if update.limit is None:
        return "unknown"
    return "default" if update.limit_origin == "default" else unit or "limit"


@lru_cache(16)  # it changes only as a sign passes
def _panel(limit: int | None, caption: str, crops: tuple[bytes, ...], tile: int) -> Pixels:
    gap, small = tile // 6, tile * 3 // 4
    first = tile + 3 * gap
    size = first + len(crops) * (small + gap) + (gap if crops else 0), tile + 4 * gap
    image = Image.new("RGB", size, _BACK)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(max(8, tile // 4))
    left, baseline = (first - tile) // 2, size[1] - gap * 2 // 3
    if limit:
        face = sign_face(f"speed_limit_{limit}").resize((tile, tile), Image.Resampling.LANCZOS)
        image.paste(face, (left, gap), face)
    else:
        pen.ellipse((left, gap, left + tile, gap + tile), outline=_UNKNOWN, width=tile // 9)
        mark = ImageFont.load_default(tile * 0.55)
        pen.text((first / 2, gap + tile / 2), "?", _TEXT, mark, "mm")
    pen.text((first / 2, baseline), caption, _TEXT, font, "ms")
    for place, crop in enumerate(crops):
        sign = ImageOps.pad(Image.open(io.BytesIO(crop)), (small, small), color=_BACK)
        image.paste(sign, (first + gap // 2 + place * (small + gap), gap + (tile - small) // 2))
    if crops:
        pen.text((first + gap // 2, baseline), "passed", _UNKNOWN, font, "ls")
    return np.asarray(image)
