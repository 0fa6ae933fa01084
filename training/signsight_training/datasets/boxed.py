"""Scenes with named boxes: YOLO and Pascal VOC."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import yaml

from signsight_models.decoding import read_picture
from signsight_models.geometry import as_boxes, pairwise_iou
from signsight_training.catalogue import OTHER
from signsight_training.datasets.corpus import (
    Corpus,
    DatasetError,
    Picture,
    Sign,
    files_under,
    numbered_lines,
)
from signsight_training.datasets.names import label_for

_FRAME_NUMBER = re.compile(r"[_-]f(rame)?[_-]?\d+$")
_ROBOFLOW_SUFFIX = re.compile(r"_[a-z]+\.rf\.[0-9a-f]+$")


def read_yolo(description: Path) -> Corpus:
    """Only `names` is read: exports often name folders that they lack, and `download` is code."""
    try:
        listed = yaml.safe_load(description.read_bytes())["names"]
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise DatasetError(f"{description}: expected YAML with a list of `names`") from error
    names = listed if isinstance(listed, dict) else dict(enumerate(listed))
    labels = {int(index): label_for(str(name)) for index, name in names.items()}
    covers = _covered(labels.values())
    scenes = []
    for path in files_under(description.parent):
        height, width = read_picture(path).shape[:2]
        rows = _label_file(path, description.parent)
        lines = numbered_lines(rows) if rows.exists() else []
        signs = [_yolo_sign(place, line, labels, width, height) for place, line in lines]
        scenes.append(Picture(path, _without_doubles(signs), _drive(path), covers))
    return Corpus(scenes=scenes)


def read_voc(folder: Path, annotations: list[Path]) -> Corpus:
    paths = {path.stem: path for path in files_under(folder)}
    found = {}
    for annotation in annotations:
        if annotation.stem not in paths:
            raise DatasetError(f"{annotation}: there is no picture of the same name")
        try:
            objects = ElementTree.parse(annotation).iter("object")
            found[paths[annotation.stem]] = [_voc_sign(element) for element in objects]
        except (ElementTree.ParseError, ValueError) as error:
            raise DatasetError(f"{annotation}: not Pascal VOC: {error}") from error
    covers = _covered(sign.label for signs in found.values() for sign in signs)
    return Corpus(
        scenes=[
            Picture(path, _without_doubles(signs), _drive(path), covers)
            for path, signs in found.items()
        ]
    )


def _label_file(picture: Path, root: Path) -> Path:
    parts = ["labels" if part == "images" else part for part in picture.relative_to(root).parts]
    return root.joinpath(*parts).with_suffix(".txt")


def _yolo_sign(
    place: str, line: str, labels: dict[int, str | None], width: int, height: int
) -> Sign:
    try:
        index, *rest = line.split()
        label, numbers = labels[int(index)], [float(number) for number in rest]
        if len(numbers) > 5 and len(numbers) % 2 == 0:  # a polygon
            xs, ys = numbers[0::2], numbers[1::2]
        else:
            x, y, w, h = numbers
            xs, ys = [x - w / 2, x + w / 2], [y - h / 2, y + h / 2]
    except (ValueError, KeyError) as error:
        raise DatasetError(f"{place}: expected a listed class, then a box or a polygon") from error
    return Sign((min(xs) * width, min(ys) * height, max(xs) * width, max(ys) * height), label)


def _voc_sign(element: ElementTree.Element) -> Sign:
    x1, y1, x2, y2 = (
        float(element.findtext(f"bndbox/{corner}", ""))
        for corner in ("xmin", "ymin", "xmax", "ymax")
    )
    # VOC counts pixels from 1 and includes both corners.
    return Sign((x1 - 1, y1 - 1, x2, y2), label_for(element.findtext("name", "")))


def _covered(labels: Iterable[str | None]) -> frozenset[str]:
    return frozenset(label for label in labels if label not in (None, OTHER))


def _without_doubles(signs: list[Sign]) -> tuple[Sign, ...]:
    """Drop a vaguely named box where an exactly named one marks the same sign."""
    named = as_boxes(sign.box for sign in signs if sign.label)
    return tuple(
        sign
        for sign in signs
        if sign.label or not (pairwise_iou(as_boxes([sign.box]), named) > 0.4).any()
    )


def _drive(path: Path) -> str:
    return _FRAME_NUMBER.sub("", _ROBOFLOW_SUFFIX.sub("", path.stem))
