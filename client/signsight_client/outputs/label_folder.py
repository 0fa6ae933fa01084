"""The folder that `--labels` writes. A dataset that someone has corrected is never replaced."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from signsight_client.sources.inputs import Source
from signsight_core.errors import SettingError
from signsight_core.files import check_place, real_path, write_whole

_CHECKSUMS = ".signsight-labels"


def check_label_folder(folder: Path, others: Iterable[Path]) -> None:
    """Raises SettingError if it cannot be made, or holds one of the job's `others` files."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise SettingError(f"--labels {folder} must be a folder")
    check_place(folder / _CHECKSUMS, new_folders=True)
    real = real_path(folder)
    for path in others:
        if real_path(path).is_relative_to(real):
            raise SettingError(f"--labels needs a folder of its own, but {folder} holds {path}")


def without_dataset(sources: Sequence[Source], folder: Path) -> list[Source]:
    """Leaves out the earlier dataset in `folder`, where it lies inside a folder of inputs."""
    if not os.path.lexists(folder / _CHECKSUMS):
        return list(sources)
    real = real_path(folder)
    return [source for source in sources if not source.was_found_in(real)]


def check_untouched(folder: Path) -> None:
    """Raises SettingError unless all that it holds is just as SignSight wrote it."""
    record = folder / _CHECKSUMS
    own = set(record.read_text(errors="replace").split()) if record.is_file() else set()
    for path in _files(folder):
        if not path.is_file() or _checksum(path, folder) not in own:
            raise SettingError(
                f"{path} is not as SignSight wrote it, so {folder} is not replaced. "
                "Name another folder, or remove this one first"
            )


def partial_folder(folder: Path) -> Path:
    """Where the new dataset grows. It is hidden inside, since `folder` may be a mount point."""
    folder.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=".signsight-", suffix=".partial", dir=folder))


def replace_dataset(folder: Path, partial: Path) -> None:
    try:
        check_untouched(folder)  # again, since a job may run for hours
    except SettingError as error:
        raise SettingError(f"{error}. The new dataset is in {partial}") from error
    old, new = _files(folder), _files(partial)
    checksums = [_checksum(path, partial) for path in new]
    # With both sets on record, whatever a kill leaves is still known as SignSight's own.
    both = checksums + [_checksum(path, folder) for path in old]
    write_whole(folder / _CHECKSUMS, "\n".join(both))
    for path in old:
        path.unlink()
    for path in new:
        target = folder / path.relative_to(partial)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    write_whole(folder / _CHECKSUMS, "\n".join(checksums))
    shutil.rmtree(partial)


def _files(folder: Path) -> list[Path]:
    """Less hidden ones, and the caches that Ultralytics leaves beside labels."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if (path.is_symlink() or not path.is_dir())
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.match("labels/*.cache")
    ]


def _checksum(path: Path, folder: Path) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(os.fsencode(path.relative_to(folder).as_posix()))
    return digest.hexdigest()
