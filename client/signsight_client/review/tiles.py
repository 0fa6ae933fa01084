"""The one host that the review page may ask for anything, if the user names it."""

import re
from typing import NamedTuple

from signsight_core.errors import SettingError

_ORIGIN = re.compile(r"(https?://)(\{s\}\.)?([A-Za-z0-9.-]+(?::\d+)?)/")
_FIELDS = {"s", "r", "x", "y", "-y", "z"}


class Tiles(NamedTuple):
    url: str
    origin: str
    """As a content security policy names it."""
    credit: str

    @classmethod
    def of(cls, url: str, credit: str | None) -> "Tiles":
        origin, fields = _ORIGIN.match(url), set(re.findall(r"\{([^}]*)\}", url))
        if not (origin and {"x", "z"} <= fields <= _FIELDS and fields & {"y", "-y"}):
            raise SettingError("--tiles must be like https://host/{z}/{x}/{y}.png")
        scheme, subdomain, host = origin.groups()
        return cls(url, f"{scheme}{'*.' if subdomain else ''}{host}", credit or f"Tiles: {host}")
