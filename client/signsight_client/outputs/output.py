"""What every writer of a job's answers has in common."""

from signsight_drives.events import SignEvent
from signsight_drives.watcher import Update


class Output:
    def frame(self, update: Update) -> None:
        """Takes each examined frame."""

    def sign(self, event: SignEvent) -> None:
        """Takes each sign's record, ahead of the frame that showed it to have passed."""

    def close(self) -> None:
        """Leaves a whole file, even after an interruption."""
