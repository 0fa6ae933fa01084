"""YOLO: a list of names, and a text file of boxes or polygons for each picture."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from signsight_core.detection import Box
from signsight_training.datasets.corpus import DatasetError
from signsight_training.datasets.files import Files, numbered_lines, pair_up
from signsight_training.datasets.listing import FRACTIONS, Entry, Findings, Listing, Mark

YAML_SUFFIXES = (".yaml", ".yml")
_LIST_SUFFIXES = (".names", ".labels")  # Darknet's
_LIST_NAMES = ("classes.txt", "labels.txt")
_FOLDERS_UP = 2  # from images/val to the dataset's root


@dataclass(frozen=True)
class _Classes:
    path: Path
    names: dict[int, str]
    has_keypoints: bool = False


def folder_of(description: Path) -> Path:
    """The folder that a dataset's YAML file describes."""
    stated = description.parent / str(_load(description).get("path", ""))
    return stated if stated.is_dir() else description.parent


def read_yolo(files: Files, findings: Findings, description: Path | None = None) -> Listing | None:
    """The YAML's folders are not followed: exports name some that they lack. `download` is code."""
    texts = [path for path in _texts(files) if path.name not in _LIST_NAMES]
    label_files = pair_up(files.pictures, texts)
    if not label_files:
        return None
    lists = _class_lists([description]) if description else _find_class_lists(files, findings)
    if not lists:
        raise DatasetError(
            f"{description or files.folder}: YOLO labels need their classes: "
            "expected a YAML file with a list of `names`, or a classes.txt"
        )
    entries = []
    for picture, path in label_files.items():
        entries.append(Entry(picture, drawn_on=FRACTIONS))
        _read_rows(path, _nearest(lists, path), entries[-1], findings)
    for path in sorted(set(texts) - set(label_files.values())):
        if any(line.split()[0].isdigit() for _, line in numbered_lines(path)[:1]):  # no README
            findings.fault(path, "there is no picture of the same name")
    return Listing("YOLO", entries, [name for each in lists for name in each.names.values()])


def _texts(files: Files) -> list[Path]:
    """With those in labels/val, when the folder given is images/val."""
    folder = files.folder.absolute()
    for images in (folder, folder.parent):
        labels = images.parent / "labels" / folder.relative_to(images)
        if images.name == "images" and labels.is_dir():
            return Files(labels).ending(".txt")
    return files.ending(".txt")


def _find_class_lists(files: Files, findings: Findings) -> list[_Classes]:
    lists = _class_lists(files.ending(".txt", *YAML_SUFFIXES, *_LIST_SUFFIXES))
    for parent in files.folder.absolute().parents[:_FOLDERS_UP]:
        if not lists and (lists := _class_lists(sorted(parent.iterdir()))):
            findings.note(lists[0].path, f"taken as the classes of {files.folder}, which has none")
    return lists


def _class_lists(paths: Iterable[Path]) -> list[_Classes]:
    lists = []
    for path in paths:
        if path.suffix.lower() in _LIST_SUFFIXES or path.name in _LIST_NAMES:
            # A blank line keeps its number, so the names after it keep theirs.
            lines = {int(at.rpartition(":")[2]) - 1: name for at, name in numbered_lines(path)}
            lists.append(_Classes(path, lines))
        elif path.suffix.lower() in YAML_SUFFIXES and "names" in (described := _load(path)):
            lists.append(_Classes(path, _names(path, described["names"]), "kpt_shape" in described))
    return lists


def _load(description: Path) -> dict[str, Any]:
    try:
        # Every value stays text: the usual loader makes False of a class named `no`.
        described = yaml.load(description.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise DatasetError(f"{description}: not YAML: {error}") from error
    return described if isinstance(described, dict) else {}


def _names(description: Path, listed: Any) -> dict[int, str]:
    numbered = dict(enumerate(listed)) if isinstance(listed, list) else listed
    try:
        return {int(index): name.strip() for index, name in numbered.items()}
    except (AttributeError, ValueError) as error:
        raise DatasetError(f"{description}: `names` must list or number the classes") from error


def _nearest(lists: list[_Classes], label_file: Path) -> _Classes:
    """A folder may hold several exports, each with its own numbering."""
    if len(lists) == 1:
        return lists[0]
    by_distance = (
        [each for each in lists if each.path.absolute().parent == folder]
        for folder in label_file.absolute().parents
    )
    first, *rivals = next(filter(None, by_distance), lists)
    for rival in rivals:
        if rival.names != first.names:
            raise DatasetError(
                f"{first.path} and {rival.path} list different classes: give the right one as DATA"
            )
    return first


def _read_rows(path: Path, classes: _Classes, entry: Entry, findings: Findings) -> None:
    for place, line in numbered_lines(path):
        try:
            index, *numbers = map(float, line.split())
            box = _box(numbers[:4] if classes.has_keypoints else numbers)
        except ValueError:
            findings.fault(place, f"expected a class and a box or polygon, not {line[:60]!r}")
            entry.finished = False
            continue
        name = classes.names.get(int(index)) if index.is_integer() else None
        if name is None:
            findings.fault(
                place, f"{classes.path.name} has no class {index:g}; kept as an unnamed sign"
            )
        entry.marks.append(Mark(place, name, box))


def _box(numbers: list[float]) -> Box:
    if len(numbers) > 5 and len(numbers) % 2 == 0:  # a polygon, or a turned box's corners
        xs, ys = numbers[0::2], numbers[1::2]
        return min(xs), min(ys), max(xs), max(ys)
    x, y, width, height = numbers[:4] if len(numbers) == 5 else numbers  # a fifth is a score
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
