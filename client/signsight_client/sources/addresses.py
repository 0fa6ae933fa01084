"""Inputs that are URLs, and how to name them without giving away a password."""

import hashlib
import os
import re
from pathlib import Path

SCHEMES = ("rtsp", "rtsps", "http", "https")

_URL = re.compile(r"([a-zA-Z][a-zA-Z\d+.-]+)://(.*)", re.DOTALL)
# Some cameras take their password in the path.
_SECRET_TAIL = re.compile(r"[?#].*|(?:user|pass|pwd|token|key|auth)\w*=.*", re.I | re.DOTALL)
# What picks a recorder's camera. Nothing else in a query is known to be safe to show.
_SELECTOR = re.compile(
    r"(?:ch|chn|channel|cam|camera|cameraid|id|profile|src|stream|subtype)=(?:\d{1,4}|[a-z]{1,8})",
    re.I,
)

# For each name, the digests of the URLs that have asked for it.
_holders: dict[str, dict[bytes, int]] = {}


class UrlPath(type(Path())):  # type: ignore[misc]
    """Stands where a file's path would, and keeps the two slashes that a path would lose."""

    def __str__(self) -> str:
        return str(super().__str__()).replace(os.sep, "/").replace(":/", "://", 1)


def is_url(place: str | int | Path) -> bool:
    return isinstance(place, str) and _URL.match(place) is not None


def source_name(place: str | int | Path) -> str:
    """As `redact`, but different for each URL in this process, so that each is tracked apart.

    It keeps such parts of a query as `channel=2`. If that is not enough, it ends in `#2`.
    """
    name = redact(place)
    if not is_url(place):
        return name
    query = str(place).rpartition("@")[2].partition("?")[2]
    if selectors := [part for part in query.split("&") if _SELECTOR.fullmatch(part)]:
        name += "?" + "&".join(selectors)
    holders = _holders.setdefault(name, {})
    number = holders.setdefault(hashlib.sha256(ascii(place).encode()).digest(), len(holders) + 1)
    return name if number == 1 else f"{name}#{number}"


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
