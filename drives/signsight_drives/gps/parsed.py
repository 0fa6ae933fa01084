"""What a log's parser hands back."""

from dataclasses import dataclass, field

from signsight_core.errors import SignSightError
from signsight_drives.gps.route import Fix


class GpsError(SignSightError):
    """A GPS log cannot be read."""


@dataclass
class ParsedLog:
    tracks: list[list[Fix]] = field(default_factory=list)
    """The whole fixes that had a lock."""
    damage: list[str] = field(default_factory=list)
    """What was left out, in words for the user."""
