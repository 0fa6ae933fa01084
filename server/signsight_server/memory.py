"""How much memory this process may use, and how it keeps its use flat and its pauses short."""

import asyncio
import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

import psutil

from signsight_server.settings import Settings

MIB = 2**20

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def total_bytes() -> int:
    """What the container allows all of its processes, or else what the machine has."""
    return min([psutil.virtual_memory().total, *cgroup_limits()])


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """Those of this process's control group and of each one above it, in cgroup v1 and v2."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / controllers
        files = ["memory.limit_in_bytes"] if controllers else ["memory.max", "memory.high"]
        # A container sees its own group at the mount's top, whatever the host calls it.
        group = PurePosixPath(name.lstrip("/"))
        for path in (mount / folder / file for folder in (group, *group.parents) for file in files):
            with suppress(OSError, ValueError):  # no such group here, or a limit of "max"
                yield int(path.read_text())


class Gauge:
    """Reads this process's memory against each limit that applies to it."""

    def __init__(self, settings: Settings) -> None:
        total = settings.max_memory_mib * MIB if settings.max_memory_mib else total_bytes()
        self._most_resident = total // settings.processes
        self._process = psutil.Process()
        self.mark_idle()

    def mark_idle(self) -> None:
        """What is in use now is the program and its model, and none of it is for calls."""
        self._idle = self._process.memory_info()

    @property
    def room(self) -> int:
        """The bytes that are left for calls."""
        return min(limit - int(getattr(self._idle, kind)) for kind, limit in self._limits())

    @property
    def free(self) -> int:
        """The bytes that are left now."""
        used = self._process.memory_info()
        return min(limit - int(getattr(used, kind)) for kind, limit in self._limits())

    @property
    def limits_addresses(self) -> bool:
        return any(kind != "rss" for kind, _ in self._limits())

    def _limits(self) -> Iterator[tuple[str, int]]:
        """Each with psutil's name for what it limits. `prlimit` can change them at any time."""
        yield "rss", self._most_resident
        if sys.platform == "linux":
            for kind, resource in (("data", psutil.RLIMIT_DATA), ("vms", psutil.RLIMIT_AS)):
                limit, _ = self._process.rlimit(resource)
                if limit != psutil.RLIM_INFINITY:
                    yield kind, limit


@lru_cache(maxsize=1)
def keep_frame_buffers(keep: bool) -> None:
    """By default glibc hands back each batch's pages, and the next batch faults them in again.

    What it keeps, it can empty but seldom unmap. So under a limit on addresses it keeps none.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 8 * MIB if keep else MIB // 16)  # 8 holds a 1080p frame
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 32 * MIB if keep else MIB)


def limit_arenas(count: int) -> None:
    """glibc makes eight for each core, and in time each keeps as much as it has ever needed."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, count)


def settle() -> None:
    """Free an old model, and hide what stays from later collections, which would walk it all."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


async def trim() -> None:
    """As streams come and go, glibc holds on to ever more free pages unless it is asked."""
    if _GLIBC:
        await asyncio.to_thread(_GLIBC.malloc_trim, ctypes.c_size_t(0))
