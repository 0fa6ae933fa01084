"""Inputs that are URLs, and how to name them without giving away a password."""

import os
import re
from pathlib import Path

SCHEMES = ("rtsp", "rtsps", "http", "https")

_URL = re.compile(r"([a-zA-Z][a-zA-Z\d+.-]+)://(.*)", re.DOTALL)
# Some cameras take their password in the path.
_SECRET_TAIL = re.compile(r"[?#].*|(?:user|pass|pwd|token|key|auth)\w*=.*", re.I | re.DOTALL)


class UrlPath(type(Path())):  # type: ignore[misc]
    """Stands where a file's path would, and keeps the two slashes that a path would lose."""

    def __str__(self) -> str:
        return str(super().__str__()).replace(os.sep, "/").replace(":/", "://", 1)


def is_url(place: str | int | Path) -> bool:
    return isinstance(place, str) and _URL.match(place) is not None


def redact(place: str | int | Path) -> str:
    """A file's path, a camera's name, or a URL without its user, password and query."""
    if isinstance(place, int):
        return f"camera-{place}"
    if not (isinstance(place, str) and (url := _URL.match(place))):
        return str(place)
    scheme, rest = url.groups()
    # Up to the last @, since people leave a password's own @, / and ? unescaped. Where that may
    # be an @ in the query instead, what follows it is no safer.
    before, _, after = rest.rpartition("@")
    rest = "hidden" if "=" in before and "/" in before else _SECRET_TAIL.sub("", after)
    return str(UrlPath(f"{scheme}://{rest}"))
