"""Tells footage from other footage by its bytes, wherever it lies and whatever it is called."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

_SAMPLES = 16
_SAMPLE_BYTES = 4096


def fingerprint_of(files: Iterable[Path]) -> str:
    """A digest of each file's size and of samples from end to end. It reads 64 KiB of each.

    A URL, a pipe or an unreadable file has only its name to go by.
    """
    digest = hashlib.blake2b(digest_size=16)
    for path in files:
        try:
            digest.update(_sample(path) if path.is_file() else ascii(str(path)).encode())
        except OSError:
            digest.update(ascii(str(path)).encode())
    return digest.hexdigest()


def _sample(path: Path) -> bytes:
    size = path.stat().st_size
    parts = [size.to_bytes(8)]
    with path.open("rb") as file:
        for index in range(_SAMPLES):
            file.seek(max(0, size - _SAMPLE_BYTES) * index // (_SAMPLES - 1))
            parts.append(file.read(_SAMPLE_BYTES))
    return b"".join(parts)
