"""An inventory's corrections as a dataset that `signsight train` reads: crops, and frames."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from signsight_client.review.frames import road_frames
from signsight_core.errors import SettingError
from signsight_core.files import has_content, read_head, write_whole
from signsight_core.media.pictures import encode_jpeg
from signsight_drives.inventory.corrections import CorrectionError, Example, examples
from signsight_drives.inventory.geopackage import Database

NAMES_FILE = "names.yaml"

_NAMES_HEAD = "# Corrections from a SignSight inventory. Each folder's label:\n"
_REJECTED = "other"
_OWN_NAME = re.compile(r"(sign|file|drawn)\d+_\d+\.jpg")


def dataset_files(database: Database) -> Iterator[tuple[str, bytes]]:
    """They are named so that `train` keeps a sign's, or a file's, on one side of its split."""
    rows = database.execute("SELECT DISTINCT label FROM corrections ORDER BY label")
    labels = dict.fromkeys(label or _REJECTED for (label,) in rows)
    if not labels:
        raise CorrectionError("No sign has been reviewed yet, so there is nothing to train on")
    lines = [f'"{_folder_name(name)}": {json.dumps(name, ensure_ascii=False)}' for name in labels]
    yield NAMES_FILE, (_NAMES_HEAD + "\n".join(lines) + "\n").encode()
    for example in examples(database):
        folder = _folder_name(example.label or _REJECTED)
        yield f"crops/{folder}/sign{example.sign}_{example.sighting}.jpg", _cut_out(example)
    for name, pixels in road_frames(database):
        yield f"frames/{name}.jpg", encode_jpeg(pixels)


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
    for path in set(folder.rglob("*.jpg")) - written:
        if _OWN_NAME.fullmatch(path.name):
            path.unlink()
    return sum(path.name.startswith("sign") for path in written)


def _folder_name(label: str) -> str:
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", label):
        return label
    return f"label-{hashlib.blake2b(label.encode(), digest_size=4).hexdigest()}"


def _cut_out(example: Example) -> bytes:
    """A dataset's crop is the sign from edge to edge."""
    with Image.open(io.BytesIO(example.crop), formats=["JPEG"]) as crop:
        sign = crop.crop(example.box)
    sign.save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    return file.getvalue()
