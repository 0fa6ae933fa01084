"""Adds each file's signs to an inventory as soon as the file is done."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from signsight_client.options import JobOptions
from signsight_client.outputs.output import Output, Totals
from signsight_client.sources.inputs import Source
from signsight_core.frames import ModelInfo
from signsight_core.selection import Selection
from signsight_core.text import counted, printable
from signsight_drives.clips import Clip
from signsight_drives.events import SignEvent
from signsight_drives.inventory import browsing, files, geopackage
from signsight_drives.inventory.merging import add_survey
from signsight_drives.inventory.surveyor import Surveyor
from signsight_drives.inventory.surveys import Survey
from signsight_drives.watcher import Update

log = logging.getLogger(__name__)


def still_to_add(path: Path, sources: Sequence[Source], clips: Mapping[str, Clip]) -> list[Source]:
    """Leaves out what the inventory holds, but for the clip that leads into one that it lacks.

    That one is read again, for the signs in view and the limit in force at the join.
    """
    if not geopackage.is_set_up(path):
        return list(sources)
    with geopackage.reading(path) as database:
        added = files.whole_clips(database, set(clips.values()))
    if added:
        with geopackage.writing(path) as database:
            files.note_moves(database, added)
        log.info("Already in %s: %s", printable(path), counted(len(added), "file"))
    before: dict[str, Clip] = {}
    lead_ins = set()
    for clip in sorted(set(clips.values()), key=lambda clip: clip.offset):
        if clip not in added and not clip.is_still and clip.drive in before:
            lead_ins.add(before[clip.drive])
        before[clip.drive] = clip
    skipped = added - lead_ins
    return [source for source in sources if clips.get(str(source.path)) not in skipped]


class InventoryWriter(Output):
    def __init__(self, path: Path, unit: str | None, model: ModelInfo, options: JobOptions) -> None:
        self._path, self._surveyor = path, Surveyor(unit)
        self._wanted = options.get("min_score"), options.get("signs") or ()
        self._model, self._selection = model, Selection.of(model, *self._wanted)
        self._added = self._unplaced = 0
        self._signs: set[int] = set()

    def frame(self, update: Update) -> None:
        if (model := update.result.model) and model is not self._model:
            self._model, self._selection = model, Selection.of(model, *self._wanted)
        self._add(self._surveyor.frame(update, self._selection))

    def failed_frame(self, update: Update) -> None:
        self._surveyor.damage(update.clip)

    def sign(self, event: SignEvent) -> None:
        self._surveyor.sign(event)

    def close(self, totals: Totals) -> None:
        self._add(self._surveyor.finish(was_cut_short=totals.was_cut_short))
        if self._unplaced or self._surveyor.unplaced_signs:
            log.warning(
                "Left out of the inventory for want of a position: %s and %s",
                counted(self._unplaced, "file"),
                counted(self._surveyor.unplaced_signs, "sign"),
            )
        if self._added:
            with geopackage.reading(self._path) as database:
                summary = browsing.summary(database, self._signs)
            added = counted(self._added, "file")
            log.info("Added %s to %s, passing %s", added, printable(self._path), summary)

    def _add(self, surveys: Iterable[Survey]) -> None:
        for survey in surveys:
            if not survey.has_positions:  # it is not noted, so a later job with a log can add it
                self._unplaced += 1
                continue
            with geopackage.writing(self._path, create=True) as database:
                signs = add_survey(database, survey)
            if signs is not None:
                self._added += 1
                self._signs |= signs
