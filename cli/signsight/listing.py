"""What `detect` prints when no output is named: each sign, for people to read."""

import click

from signsight_client.outputs.output import Output, Totals
from signsight_core.text import printable
from signsight_drives.clips import Clip
from signsight_drives.events import SignEvent
from signsight_drives.watcher import Update


class Listing(Output):
    def __init__(self, *, err: bool = False) -> None:
        self._err = err
        self._unlisted: list[Clip] = []
        """Those that may yet turn out to have no signs."""
        self._clip: Clip | None = None
        self._listed: set[str] = set()
        self._in_view: set[tuple[str, int | None]] = set()
        """The confirmed tracks. One that crosses a join is listed under its first clip."""

    def frame(self, update: Update) -> None:
        if update.clip is not self._clip:
            if self._clip and self._clip.ends_drive:
                self._close_drive(self._clip.drive)
            self._clip = update.clip
            self._unlisted.append(update.clip)
        drive = update.clip.drive
        for event in update.events:
            change = self._in_view.add if event.state == "confirmed" else self._in_view.discard
            change((drive, event.track_id))
        if any((drive, found.track_id) in self._in_view for found in update.result.detections):
            self._listed.add(update.clip.source)

    def sign(self, event: SignEvent) -> None:
        self._listed.add(event.source)
        seen = f", {event.first_time:.1f} to {event.last_time:.1f} s" if event.track_id else ""
        self._echo(event.source, f"{event.label} {event.score:.0%}{seen}")

    def close(self, totals: Totals) -> None:
        self._close_drive(None)

    def _close_drive(self, drive: str | None) -> None:
        self._in_view = {track for track in self._in_view if track[0] != drive}
        for clip in [clip for clip in self._unlisted if drive in (None, clip.drive)]:
            self._unlisted.remove(clip)
            if clip.source not in self._listed:
                self._echo(clip.source, "no signs")

    def _echo(self, source: str, text: str) -> None:
        click.echo(printable(f"{source}: {text}"), err=self._err)
