"""Which labels are speed limits and ends of limits, however a user's dataset spells them."""

import re
from collections.abc import Iterable
from functools import lru_cache

# These match a label's letters and digits alone, so `Speed Limit (50 km/h)` is `speedlimit50kmh`.
_NAME = r"(?:max(?:imum)?)?(?:speed(?:limit)?|limit)"
_UNIT = r"(?:kmp?h|kph|mph)"
_NUMBER = r"0*([1-9]\d{0,2})"
_LIMIT = re.compile(rf"{_NAME}{_NUMBER}{_UNIT}?|{_NUMBER}{_UNIT}|{_NUMBER}{_UNIT}?speedlimit")
_ZONE = re.compile(rf"(?:{_NAME})?zone{_NUMBER}{_UNIT}?|{_NAME}{_NUMBER}{_UNIT}?zone")
_ENDED = rf"(?:{_NAME}(?:zone)?|zone(?=\d))\d*{_UNIT}?(?:zone)?"
_END = re.compile(rf"end(?:of)?(?:{_ENDED}|all(?:speed(?:andpassing)?)?limits)|{_ENDED}ends?")


def limit_on(label: str) -> int | None:
    """The number on a speed limit sign, a zone's included. The sign does not say in which unit."""
    return _number(_LIMIT, label) or zone_limit_on(label)


def zone_limit_on(label: str) -> int | None:
    """The number on a sign that begins a speed limit zone."""
    return _number(_ZONE, label)


@lru_cache(4096)
def ends_limit(label: str) -> bool:
    """Whether the sign ends a speed limit, a speed limit zone or all limits."""
    return bool(_END.fullmatch(letters_and_digits(label)))


def ends_zone(label: str) -> bool:
    return ends_limit(label) and "zone" in letters_and_digits(label)


def always_reported(labels: Iterable[str]) -> tuple[str, ...]:
    """The speed limits and ends of limits among `labels`, which every model reports by default."""
    return tuple(label for label in labels if limit_on(label) or ends_limit(label))


@lru_cache(4096)
def letters_and_digits(label: str) -> str:
    """A label without its case and punctuation, but for a decimal mark: 3.5 is not 35."""
    return re.sub(r"(?!(?<=\d)[.,]\d)[\W_]", "", label.casefold())


@lru_cache(4096)
def _number(pattern: re.Pattern[str], label: str) -> int | None:
    match = pattern.fullmatch(letters_and_digits(label))
    return int(match[match.lastindex or 0]) if match else None
