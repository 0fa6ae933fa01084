"""Keeps a long-running server's memory flat, and its pauses short."""

import asyncio
import ctypes
import gc
import platform

_TRIM_SECONDS = 20


def settle() -> None:
    """Free an old model, and hide what stays from later collections, which would walk it all."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


async def keep_trimming() -> None:
    """As streams come and go, glibc holds on to ever more free pages unless it is asked."""
    if platform.libc_ver()[0] != "glibc":
        return
    trim = ctypes.CDLL(None).malloc_trim
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        await asyncio.to_thread(trim, ctypes.c_size_t(0))
