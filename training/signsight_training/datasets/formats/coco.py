"""COCO: JSON files that list pictures, categories and boxes."""

import json
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from signsight_core.detection import Size
from signsight_training.datasets.files import Files, by_stem, plain_name
from signsight_training.datasets.listing import Entry, Findings, Listing, Mark

_MALFORMED = (KeyError, TypeError, ValueError, OverflowError)
_OF_AN_OBJECT = {"bbox", "category_id"}


def read_coco(files: Files, findings: Findings) -> Listing | None:
    pictures = by_stem(files.pictures)
    entries: dict[Path, Entry] = {}
    declared: list[str] = []
    is_coco = False
    for path in files.ending(".json"):
        try:
            stored = json.loads(path.read_bytes())
            if not (isinstance(stored, dict) and {"images", "annotations"} <= stored.keys()):
                continue
            annotations = [dict(each) for each in stored["annotations"]]
            if annotations and not any(_OF_AN_OBJECT & each.keys() for each in annotations):
                findings.note(path, "it holds captions or masks, and no boxes; passed over")
                continue
            # Ids are compared as text, since converters quote them in one list and not the next.
            names = {str(each["id"]): str(each["name"]) for each in stored["categories"]}
            images = {str(each["id"]): (str(each["file_name"]), each) for each in stored["images"]}
        except _MALFORMED as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            findings.fault(path, f"not COCO: {cause}")
            continue
        is_coco = True
        declared += names.values()
        by_id = {}
        for image_id, (name, image) in images.items():
            if picture := _find_picture(_stated_path(name), path, pictures):
                by_id[image_id] = entries.setdefault(picture, Entry(picture))
                with suppress(*_MALFORMED):
                    by_id[image_id].drawn_on = Size(int(image["width"]), int(image["height"]))
            else:
                findings.fault(f"{path}: image {image_id}", f"no one picture is named {name!r}")
        if len(images) < len(stored["images"]):
            findings.fault(path, "several images share an id, so its boxes cannot be placed")
            for entry in by_id.values():
                entry.finished = False
            continue
        for number, annotation in enumerate(annotations, 1):
            place = f"{path}: annotation {annotation.get('id', number)}"
            image_id = str(annotation.get("image_id"))
            if image_id in by_id:
                _add_mark(by_id[image_id], place, annotation, names, findings)
            elif image_id not in images:
                findings.fault(place, f"there is no image {image_id}")
    return Listing("COCO", list(entries.values()), declared) if is_coco else None


def _stated_path(name: str) -> PureWindowsPath:
    """Label Studio states a URL, such as `/data/local-files/?d=frames%2Fa.jpg`."""
    return PureWindowsPath(re.sub(r"(?i)\?d=|%2F|%5C", "/", name))


def _find_picture(
    name: PureWindowsPath, listed_in: Path, pictures: dict[str, list[Path]]
) -> Path | None:
    """Among namesakes, the one whose path best fits its stated name and its JSON file's."""

    def fit(path: Path) -> tuple[bool, ...]:
        return (
            path.parts[-len(name.parts) :] == name.parts,
            path == listed_in.parent.joinpath(*name.parts),
            path.stem == name.stem,
            path.is_relative_to(listed_in.parent),
            path.parent.name in listed_in.stem,  # train2017/ for instances_train2017.json
        )

    best = sorted(pictures.get(plain_name(name.stem), []), key=fit, reverse=True)[:2]
    return best[0] if len(best) == 1 or (best and fit(best[0]) > fit(best[1])) else None


def _add_mark(
    entry: Entry, place: str, annotation: dict[str, Any], names: dict[str, str], findings: Findings
) -> None:
    try:
        x, y, width, height = map(float, annotation["bbox"])
    except _MALFORMED:
        findings.fault(place, "expected a bbox of x, y, width and height")
        entry.finished = False
        return
    category = str(annotation.get("category_id"))
    name = names.get(category)
    if name is None:
        findings.fault(place, f"there is no category {category}; kept as an unnamed sign")
    elif annotation.get("iscrowd") in (1, "1"):
        findings.note(place, f"this {name!r} is marked as a crowd; kept as an unnamed sign")
        name = None
    entry.marks.append(Mark(place, name, (x, y, x + width, y + height)))
