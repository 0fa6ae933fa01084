"""Sign drawings as sprites, labelled by their file names (Mapillary's, or StVO numbers)."""

import io
import re
from pathlib import Path

import cv2
import numpy as np
import resvg_py
from PIL import Image, ImageOps

from signsight_core.detection import Pixels
from signsight_training.catalogue import LABELS, OTHER, SPEED_LIMITS, outline_of
from signsight_training.datasets.corpus import DatasetError, Face
from signsight_training.synthesis.sprite import Sprite

_SIDE = 160
_PATTERNS = {
    "no_passing": "no-overtaking--g[15]|DE_276",
    "no_passing_trucks": "no-overtaking-by-heavy-goods-vehicles--g1|DE_277",
    "no_entry": "no-entry--g1|DE_267",
    "stop": "stop--g(1|10)|DE_206",
    "yield": "yield--g1|DE_205",
    "priority_road": "priority-road--g1|DE_306",
    "keep_right": "regulatory--keep-right--g1|DE_222",
    "keep_left": "regulatory--keep-left--g1",
    "pedestrians": "warning--pedestrians-crossing--g[15]",
    "children": "warning--children--g[16]|DE_136_10",
    "road_work": "roadworks--g[13]",
    "end_of_speed_limit": r"end-of-maximum-speed-limit-\d+--g[12]|DE_278_\d+",
    "end_of_all_limits": "end-of-prohibition--g1",
    "end_of_no_passing": "end-of-no-overtaking--g[145]",
    "end_of_no_passing_trucks": "end-of-no-overtaking-by-heavy-goods-vehicles--g[12]",
    "priority_at_next_junction": "crossroads--g1|DE_301",
    "no_vehicles": "road-closed-to-vehicles--g3|DE_250",
    "no_trucks": "no-heavy-goods-vehicles--g1|DE_253",
    "danger": "other-danger--g1|DE_101",
    "bend_left": "warning--curve-left--g1|DE_103_10",
    "bend_right": "warning--curve-right--g1|DE_103_20",
    "double_bend": "double-curve-first-(left|right)--g1|winding-road-first-(left|right)--g3",
    "uneven_road": "uneven-road--g1",
    "slippery_road": "slippery-road-surface--g1",
    "road_narrows": "road-narrows(-left|-right)?--g1",
    "traffic_signals": "traffic-signals--g1",
    "cyclists": "warning--bicycles-crossing--g[14]|DE_138_10",
    "ice": "icy-road--g1",
    "wild_animals": "wild-animals--g[1467]|DE_142_10",
    "turn_right": "regulatory--turn-right(-ahead)?--g1",
    "turn_left": "regulatory--turn-left(-ahead)?--g1",
    "go_straight": "regulatory--go-straight--g1",
    "go_straight_or_right": "regulatory--go-straight-or-turn-right--g1",
    "go_straight_or_left": "regulatory--go-straight-or-turn-left--g1",
    "roundabout": "regulatory--roundabout--g1|DE_215",
} | {
    f"speed_limit_{limit}": f"maximum-speed-limit-{limit}--g1|DE_274_{limit}"
    for limit in SPEED_LIMITS
}
# Close to a labelled sign in meaning or in looks. Teaching them as OTHER would cost real signs.
_AMBIGUOUS = (
    r"stop--g[2-9]|no-overtaking--g\d|warning--pedestrians-crossing--g([678]|12)|children--g[34]"
    r"|roadworks--g6|traffic-signals--g[56]|speed-limit-zone--g1|trail-crossing--g4"
    r"|maximum-speed-limit-led-\d+--g1|winding-road-first-(left|right)--g2|general-speed-limit.*"
    r"|DE_274_1(_.*)?|DE_27[48]__47__|DE_1(08|10)__10__"
)


def label_of(drawing: Path) -> str | None:
    """The drawing's label, or None if it should not be used."""

    def matches(pattern: str) -> bool:
        return re.fullmatch(f"(.*--)?({pattern})", drawing.stem) is not None

    if drawing.stem in LABELS:
        return drawing.stem
    for label, pattern in _PATTERNS.items():
        if matches(pattern):
            return label
    return None if matches(_AMBIGUOUS) else OTHER


def sprites_from(drawing: Path) -> list[Sprite]:
    """The drawing as it is and, where countries paint it so, on a yellow ground."""
    label = label_of(drawing)
    if label is None:
        return []
    rgba = _rendered(drawing, lettering=False)
    plain = Sprite.from_rgba(rgba, label, drawn=True)
    if not _may_be_yellow(plain):
        return [plain]
    return [plain, plain, plain, Sprite.from_rgba(_on_yellow(rgba), label, drawn=True)]


def sprite_of(face: Face) -> Sprite:
    if face.path.suffix.lower() == ".svg":
        rgba = _rendered(face.path, lettering=True)
    else:
        with Image.open(face.path) as image:
            rgba = np.asarray(ImageOps.contain(image.convert("RGBA"), (_SIDE, _SIDE)))
    rgba = _without_paper(rgba)
    if (rgba[..., 3] > 127).mean() < 0.02:
        raise DatasetError(f"{face.path}: the picture shows no sign")
    return Sprite.from_rgba(rgba, face.label, drawn=True)


def _rendered(drawing: Path, *, lettering: bool) -> Pixels:
    png = resvg_py.svg_to_bytes(
        svg_path=str(drawing), width=_SIDE, height=_SIDE, skip_system_fonts=not lettering
    )
    return np.asarray(Image.open(io.BytesIO(bytes(png))).convert("RGBA"))


def _without_paper(rgba: Pixels) -> Pixels:
    """A face is often saved on white. What lies outside its coloured outline is not the sign."""
    corners = rgba[[0, 0, -1, -1], [0, -1, 0, -1]]
    inked = cv2.findNonZero((rgba[..., :3].min(axis=2) < 200).astype(np.uint8))
    if corners.min() < 230 or inked is None:
        return rgba
    alpha = np.zeros(rgba.shape[:2], np.uint8)
    cv2.fillConvexPoly(alpha, cv2.convexHull(inked), 255, cv2.LINE_AA)
    return np.dstack([rgba[..., :3], alpha])


def _may_be_yellow(sprite: Sprite) -> bool:
    if sprite.label in ("stop", "priority_road"):
        return False
    red, green, blue = (sprite.levels[-1][..., channel].astype(int) for channel in range(3))
    red_bordered = ((red > 150) & (green < 90) & (blue < 90)).mean() > 0.12
    return bool(red_bordered) or outline_of(sprite.label) == "triangle"


def _on_yellow(rgba: Pixels) -> Pixels:
    return np.asarray(rgba * np.array([1, 0.8, 0.12, 1]), np.uint8)
