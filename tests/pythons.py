"""Finds the Pythons on this machine."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_DESCRIBE = "import sys; print(sys.implementation.name, *sys.version_info[:4])"


@cache
def installed_pythons() -> dict[tuple[int, ...], Path]:
    """Each final release of CPython 3 on PATH or in pyenv, by its version."""
    folders = [Path(folder) for folder in os.get_exec_path()]
    if pyenv := shutil.which("pyenv"):
        root = Path(subprocess.check_output([pyenv, "root"], text=True).strip())
        # A shim works only for the versions that pyenv has selected.
        folders = [folder for folder in folders if not folder.is_relative_to(root)]
        folders += root.glob("versions/*/bin")
    named = (path for folder in folders for path in folder.glob("python3.*"))
    found = {}
    for path in [*(p for p in named if re.fullmatch(r"python3\.\d\d", p.name)), sys.executable]:
        with suppress(OSError, subprocess.CalledProcessError):
            kind, *numbers, level = subprocess.check_output(
                [path, "-c", _DESCRIBE], text=True
            ).split()
            if (kind, level) == ("cpython", "final"):
                found[tuple(map(int, numbers))] = Path(path)
    return found
