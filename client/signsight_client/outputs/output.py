"""What every writer of a job's answers has in common."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from signsight_client.outputs.health_totals import HealthTotals
from signsight_core.files import has_content, write_whole
from signsight_drives.events import SignEvent
from signsight_drives.watcher import Update

STDOUT = Path("-")


@dataclass
class Totals:
    """How a job has gone so far."""

    is_live: bool = False
    examined: int = 0
    skipped: int = 0
    truncated: int = 0
    """Frames that may hold more signs than the model can return."""
    problems: int = 0
    signs: Counter[str] = field(default_factory=Counter)
    health: HealthTotals = field(default_factory=HealthTotals)
    was_interrupted: bool = False
    failure: str | None = None
    """What ended it early, such as a lost server."""

    @property
    def was_cut_short(self) -> bool:
        """A camera has no end but an interruption."""
        return self.failure is not None or (self.was_interrupted and not self.is_live)

    def may_replace(self, path: Path) -> bool:
        """Earlier results survive a job that reads nothing."""
        return self.examined > 0 or path == STDOUT or not has_content(path)


class Output:
    def frame(self, update: Update) -> None:
        """Takes each examined frame. A FrameError from it is reported, and the job goes on."""

    def failed_frame(self, update: Update) -> None:
        """Takes each frame that could not be read."""

    def sign(self, event: SignEvent) -> None:
        """Takes each sign's record, ahead of the frame that showed it to have passed."""

    def problem(self, text: str) -> None:
        """Takes each input or frame that could not be read or written, with the cause."""

    def close(self, totals: Totals) -> None:
        """Leaves a whole file, even after an interruption."""


def write_text(path: Path, text: str, totals: Totals) -> None:
    """Writes a whole file at the end of a job."""
    if path == STDOUT:
        sys.stdout.write(text)
        sys.stdout.flush()
    elif totals.may_replace(path):
        write_whole(path, text)
