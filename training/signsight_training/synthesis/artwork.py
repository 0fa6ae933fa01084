"""Sign drawings, labelled by the catalogue from their file names, and users' own faces."""

import io
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import cv2
import numpy as np
import resvg_py
from PIL import Image, ImageOps

from signsight_core.catalogue import catalogue
from signsight_core.detection import Pixels
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import DatasetError, Face
from signsight_training.datasets.icons import PREFIX
from signsight_training.synthesis.designs.painting import SIDE, trimmed
from signsight_training.synthesis.designs.pictograms import Pictogram, lift_pictogram

# Close to a labelled sign in meaning or in looks, but not one. Teaching them as "some other sign"
# would cost real signs. The last line is road markings and pairs of signs.
_UNUSED = (
    *("regulatory--stop--g[46]", "*--speed-limit-zone--g1", "*--dual-speed-limits--g1"),
    *("warning--pedestrians-crossing--g[678]", "warning--children--g[34]", "*--children--g[12]"),
    "information--pedestrians-crossing--g3",
    *("warning--trail-crossing--g4", "warning--roadworks*", "*--no-parking--g[678]"),
    *("*--no-bicycles--g3", "*--road-closed-to-vehicles--g1", "*--keep-right--g[568]"),
    *("*--keep-left--g6", "*--priority-road--g2", "*--crossroads--g[45]", "warning--playground*"),
    *("warning--domestic-animals--*", "*--turn-left-or-u-turn--g1", "*--junction-with-a-side-*"),
    *(
        "warning--*-crossing--g*",
        "warning--curve-*",
        "*--parking--g[34]",
        "*--motorcycles-only--g2",
    ),
    *("DE_274_1*", "DE_274__47__", "DE_277_1", "DE_29[3589]", "DE_340", "DE_350_*", "DE_385"),
)


@dataclass(frozen=True)
class Drawing:
    rgba: Pixels
    label: str
    pictogram: Pictogram | None


def label_of(drawing: Path) -> str | None:
    """The drawing's label, or an icon's subject. None if it should not be used."""
    name = drawing.stem
    if name.startswith(PREFIX):
        return name.split("--")[1]
    for sign in catalogue().values():
        if any(fnmatchcase(name, pattern) for pattern in sign.drawings):
            return sign.label
    return None if any(fnmatchcase(name, pattern) for pattern in _UNUSED) else OTHER


def read_drawing(path: Path) -> Drawing | None:
    label = label_of(path)
    if label is None:
        return None
    rgba = trimmed(_rendered(path, lettering=False))
    if not (rgba[..., 3] > 127).any():
        return None
    if path.name.startswith(PREFIX):
        return Drawing(rgba, label, Pictogram(rgba[..., 3].copy(), None, is_struck=False))
    return Drawing(rgba, label, lift_pictogram(rgba))


def read_face(face: Face) -> Pixels:
    """As RGBA."""
    if face.path.suffix.lower() == ".svg":
        rgba = _rendered(face.path, lettering=True)
    else:
        with Image.open(face.path) as image:
            rgba = np.asarray(ImageOps.contain(image.convert("RGBA"), (SIDE, SIDE)))
    rgba = _without_paper(rgba)
    if (rgba[..., 3] > 127).mean() < 0.02:
        raise DatasetError(f"{face.path}: the picture shows no sign")
    return trimmed(rgba)


def _rendered(drawing: Path, *, lettering: bool) -> Pixels:
    png = resvg_py.svg_to_bytes(
        svg_path=str(drawing), width=SIDE, height=SIDE, skip_system_fonts=not lettering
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
