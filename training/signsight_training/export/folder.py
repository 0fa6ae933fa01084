"""Puts files into a model folder without harming what is there."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from signsight_core.errors import SettingError
from signsight_core.files import write_whole
from signsight_models.manifest import MANIFEST_NAME

_MODEL_FILES = (MANIFEST_NAME, "finder.*", "reader.*")


def require_no_model(out: Path) -> None:
    """A new model may share a folder with other files, but replaces none of them."""
    if out.exists() and not out.is_dir():
        raise SettingError(f"{out} is a file, and a model is a folder: choose another --out")
    for path in chain.from_iterable(map(out.glob, _MODEL_FILES)):
        if path.stat().st_size:
            raise SettingError(f"{out} holds a model already ({path.name}): choose another --out")


def install(files: Iterable[Path], folder: Path) -> None:
    """Each in one step, so that a server that reloads meanwhile never reads half a file."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in files:
        write_whole(folder / path.name, path.read_bytes())
