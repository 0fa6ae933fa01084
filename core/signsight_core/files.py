"""Files that other processes share."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """An interruption leaves the old file or the new one, never half of either."""
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "signsight"
