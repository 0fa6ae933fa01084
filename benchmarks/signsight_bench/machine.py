"""The hardware, and a process's memory. Figures that only Linux keeps are None elsewhere."""

import re
from contextlib import suppress
from pathlib import Path


def peak_memory_mb(pid: int) -> float | None:
    return _megabytes(_field(f"/proc/{pid}/status", "VmHWM"))


def _field(path: str, name: str) -> str | None:
    with suppress(OSError):
        if found := re.search(rf"^{name}\s*:\s*(.+)", Path(path).read_text(), re.MULTILINE):
            return found[1]
    return None


def _megabytes(kibibytes: str | None) -> float | None:
    return int(kibibytes.split()[0]) * 1024 / 1e6 if kibibytes else None
