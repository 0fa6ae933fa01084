"""An inventory's corrections as folders of crops, which `signsight train` reads."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from signsight_core.detection import CROP_MARGIN
from signsight_core.errors import SettingError
from signsight_core.files import has_content, read_head, write_whole
from signsight_drives.inventory.corrections import CorrectionError, examples
from signsight_drives.inventory.geopackage import Database

NAMES_FILE = "names.yaml"

_NAMES_HEAD = "# Corrections from a SignSight inventory. Each folder's label:\n"
_REJECTED = "other"
_CROP_NAME = re.compile(r"sign\d+_\d+\.jpg")


def dataset_files(database: Database) -> Iterator[tuple[str, bytes]]:
    """The names file, then crops named so that `train` keeps each sign's together in its split."""
    rows = database.execute("SELECT DISTINCT label FROM corrections ORDER BY label")
    labels = dict.fromkeys(label or _REJECTED for (label,) in rows)
    if not labels:
        raise CorrectionError("No sign has been reviewed yet, so there is nothing to train on")
    lines = [f'"{_folder_name(name)}": {json.dumps(name, ensure_ascii=False)}' for name in labels]
    yield NAMES_FILE, (_NAMES_HEAD + "\n".join(lines) + "\n").encode()
    for sign, sighting, label, crop in examples(database):
        folder = _folder_name(label or _REJECTED)
        yield f"{folder}/sign{sign}_{sighting}.jpg", _without_margin(crop)


def check_folder(folder: Path) -> None:
    """Raises SettingError unless it is new, empty or an earlier export."""
    names = folder / NAMES_FILE
    is_own = has_content(names) and read_head(names).startswith(_NAMES_HEAD.encode())
    if folder.exists() and not (is_own or (folder.is_dir() and not any(folder.iterdir()))):
        raise SettingError(f"{folder} is not an earlier export of corrections: name a new folder")


def write_dataset(database: Database, folder: Path) -> int:
    """Returns the number of crops. Those of an earlier export that no longer hold are removed."""
    written = set()
    for name, content in dataset_files(database):
        written.add(path := folder / name)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    for path in set(folder.glob("*/*.jpg")) - written:
        if _CROP_NAME.fullmatch(path.name):
            path.unlink()
    return len(written) - 1


def _folder_name(label: str) -> str:
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", label):
        return label
    return f"label-{hashlib.blake2b(label.encode(), digest_size=4).hexdigest()}"


def _without_margin(jpeg: bytes) -> bytes:
    """A dataset's crop is the sign from edge to edge."""
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as crop:
        x, y = (round(side * CROP_MARGIN / (1 + 2 * CROP_MARGIN)) for side in crop.size)
        sign = crop.crop((x, y, crop.width - x, crop.height - y))
    sign.save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    return file.getvalue()
