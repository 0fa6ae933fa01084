"""Times as text, and the whole steps by which clocks are commonly wrong."""

from datetime import UTC, datetime

HOUR = 3600
DAY = 24 * HOUR
ROLLOVER = 1024 * 7 * DAY
"""GPS counts weeks in ten bits. A receiver that misses the wrap is early by this much."""

_FRACTIONAL_ZONES = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
ZONES = sorted((round(hours * HOUR) for hours in (*range(-12, 15), *_FRACTIONAL_ZONES)), key=abs)
"""Seconds by which each time zone is ahead of UTC."""


def posix_time(text: str) -> float:
    """From ISO 8601. A time without a zone is UTC."""
    time = datetime.fromisoformat(text.strip())
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def zone_between(local: float, utc: float, slack: float) -> int | None:
    """The zone in which a clock shows `local` at `utc`, if there is one."""
    return next((zone for zone in ZONES if abs(local - utc - zone) <= slack), None)
