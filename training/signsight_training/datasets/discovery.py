"""Tells a dataset's format from its files."""

import logging
from collections.abc import Iterable
from pathlib import Path

from signsight_models.decoding import read_picture
from signsight_training.catalogue import LABELS, OTHER
from signsight_training.datasets.boxed import read_voc, read_yolo
from signsight_training.datasets.corpus import Corpus, DatasetError, Picture, Sign, files_under
from signsight_training.datasets.german import GTSRB_HEADER, read_gtsdb, read_gtsrb
from signsight_training.datasets.names import label_for

log = logging.getLogger(__name__)

BACKGROUNDS = "backgrounds"


def read_datasets(folders: Iterable[Path]) -> Corpus:
    everything = Corpus()
    for folder in folders:
        corpus = read_dataset(folder)
        log.info("%s: %s", folder, corpus.summary())
        everything += corpus
    return everything


def read_dataset(folder: Path) -> Corpus:
    if not folder.is_dir():
        raise DatasetError(f"{folder}: no such folder")

    def ending(*suffixes: str) -> list[Path]:
        return files_under(folder, frozenset(suffixes))

    if (folder / "gt.txt").exists():
        return read_gtsdb(folder)
    if tables := [t for t in ending(".csv") if t.read_bytes().startswith(GTSRB_HEADER.encode())]:
        return read_gtsrb(tables)
    if descriptions := [path for path in ending(".yaml", ".yml") if path.parent == folder]:
        return read_yolo(descriptions[0])
    if annotations := ending(".xml"):
        return read_voc(folder, annotations)
    if drawings := ending(".svg"):
        return Corpus(artwork=drawings)
    if fonts := ending(".ttf", ".otf"):
        return Corpus(fonts=fonts)
    pictures = files_under(folder)
    # Asked for by name, since teaching a folder of signs as background would ruin a model.
    if pictures and folder.resolve().name == BACKGROUNDS:
        everything = frozenset([*LABELS, OTHER])
        return Corpus(scenes=[Picture(path, (), path.stem, everything) for path in pictures])
    if any(label_for(path.parent.name) in LABELS for path in pictures):
        return Corpus(crops=[_whole_crop(path) for path in pictures])
    raise DatasetError(
        f"{folder}: expected GTSDB, GTSRB, YOLO, Pascal VOC, crops in folders named after signs, "
        f"SVG artwork, typefaces, or a folder named {BACKGROUNDS}"
    )


def _whole_crop(path: Path) -> Picture:
    height, width = read_picture(path).shape[:2]
    sign = Sign((0, 0, width, height), label_for(path.parent.name))
    return Picture(path, (sign,), None, frozenset())
