"""Chosen frames and their boxes as a YOLO dataset, for a person to correct."""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path, PurePath

from signsight_client.outputs.label_folder import partial_folder, replace_dataset
from signsight_client.outputs.output import Output, Totals
from signsight_core.detection import Box, Detection
from signsight_core.media.pictures import encode_jpeg
from signsight_core.selection import Selection
from signsight_core.text import printable
from signsight_drives.events import SignEvent
from signsight_drives.watcher import Update

_SIZE_STEP = 1.5  # by which a sign grows or shrinks between its frames
_LEAST_SECONDS = 0.1  # between chosen frames
_MOST_SIGNS = 1024  # that are remembered while they may still be in view
_VALIDATION_EVERY = 5  # scenes
_QUALITY = 95
_LONGEST_NAME = 50

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _TrackedSign:
    views: int = 0
    chosen_size: float | None = None
    """In the last frame of it that was chosen."""
    has_doubtful_frame: bool = False
    last_read: str | None = None
    label: str | None = None
    """What all its reads agreed on, once it has been passed."""


@dataclass(frozen=True, slots=True)
class _LabelledBox:
    sign: _TrackedSign
    read: str
    is_sure: bool
    box: Box
    """In shares of the frame."""

    @property
    def label(self) -> str:
        """Near reads correct far ones."""
        return self.sign.label or self.read


class LabelWriter(Output):
    """Pictures are written as they are chosen, and labels at the end, when their signs are read."""

    def __init__(self, folder: Path, labels: tuple[str, ...]) -> None:
        self._folder = folder
        self._partial: Path | None = None
        self._class_ids = {label: index for index, label in enumerate(labels)}
        self._signs: dict[tuple[str, int | None], _TrackedSign] = {}
        self._frames: dict[str, list[_LabelledBox]] = {}
        """By subset and name, as in `train/drive_f000012`."""
        self._stems: dict[str, str] = {}
        self._repeats: dict[str, int] = {}
        self._last_chosen = "", 0.0
        self._scenes = 0

    def frame(self, update: Update) -> None:
        if update.reads is None:
            return
        detections, track_ids, selection = update.reads
        frame, is_photo = update.result.frame, update.clip.is_still
        if is_photo:
            signs = [_TrackedSign() for _ in detections]
        else:
            signs = [self._tracked(update.clip.drive, track_id) for track_id in track_ids]
        # A frame that repeats the clip before is not tracked.
        pairs = list(zip(signs, detections, strict=False))
        due = [_is_due(sign, read, selection) for sign, read in pairs]
        source, time = self._last_chosen
        is_too_soon = source == update.clip.source and 0 <= frame.time - time < _LEAST_SECONDS
        if is_photo or (any(due) and not is_too_soon):
            self._choose(update, pairs, selection)
        for sign, read in pairs:
            sign.views, sign.last_read = sign.views + 1, read.label

    def sign(self, event: SignEvent) -> None:
        if sign := self._signs.pop((event.drive, event.track_id), None):
            sign.label = event.label

    def close(self, totals: Totals) -> None:
        if not totals.examined:  # earlier results survive a job that reads nothing
            return
        doubtful = []
        for name, boxes in self._frames.items():
            self._write(f"labels/{name}.txt", "".join(map(self._row, boxes)))
            if any(not box.is_sure or box.label != box.read for box in boxes):
                doubtful.append(f"images/{name}.jpg\n")
        self._write("doubtful.csv", "image\n" + "".join(doubtful))
        self._write("data.yaml", self._description())
        replace_dataset(self._folder, self._opened())
        log.info(
            "Pre-labelled frames in %s: %d, of which doubtful: %d",
            *(printable(str(self._folder)), len(self._frames), len(doubtful)),
        )

    def _tracked(self, drive: str, track_id: int) -> _TrackedSign:
        sign = self._signs.pop((drive, track_id), None) or _TrackedSign()
        self._signs[drive, track_id] = sign  # last, so that the longest unseen is first
        if len(self._signs) > _MOST_SIGNS:
            del self._signs[next(iter(self._signs))]
        return sign

    def _choose(
        self, update: Update, pairs: list[tuple[_TrackedSign, Detection]], selection: Selection
    ) -> None:
        result = update.result
        picture = encode_jpeg(result.frame.pixels(), _QUALITY)
        # Frames that share a sign are one scene, and stay on one side of the split.
        if all(sign.chosen_size is None for sign, _ in pairs):
            self._scenes += 1
        subset = "val" if self._scenes % _VALIDATION_EVERY == 2 else "train"
        name = f"{subset}/{self._name(update)}"
        self._write(f"images/{name}.jpg", picture)
        self._last_chosen, self._frames[name] = (update.clip.source, result.frame.time), []
        for sign, read in pairs:
            sign.chosen_size = _size(read)
            sign.has_doubtful_frame |= _is_doubtful(sign, read, selection)
            x1, y1, x2, y2 = read.box
            box = x1 / result.width, y1 / result.height, x2 / result.width, y2 / result.height
            is_sure = read.score >= selection.min_score
            self._frames[name].append(_LabelledBox(sign, read.label, is_sure, box))

    def _name(self, update: Update) -> str:
        """`signsight train` keeps frames together by what comes before their numbers."""
        source = update.clip.source
        if update.clip.is_still:
            return self._unused(_plain_stem(source))
        if source not in self._stems:
            self._stems[source] = self._unused(_plain_stem(source))
        return self._unused(f"{self._stems[source]}_f{update.result.frame.number:06}")

    def _unused(self, name: str) -> str:
        """Case is folded, because many file systems do so."""
        while repeats := self._repeats.get(name.casefold()):
            self._repeats[name.casefold()] += 1
            name = f"{name}-{repeats + 1}"
        self._repeats[name.casefold()] = 1
        return name

    def _row(self, labelled: _LabelledBox) -> str:
        # A server may load a model with other labels midway.
        class_id = self._class_ids.setdefault(labelled.label, len(self._class_ids))
        x1, y1, x2, y2 = (min(max(edge, 0), 1) for edge in labelled.box)
        return f"{class_id} {(x1 + x2) / 2:.6f} {(y1 + y2) / 2:.6f} {x2 - x1:.6f} {y2 - y1:.6f}\n"

    def _description(self) -> str:
        """With no `path`, Ultralytics looks beside the file. It insists on a `val`."""
        has_val = any(name.startswith("val/") for name in self._frames)
        lines = [
            "# Model-labelled by SignSight. Correct the boxes before you train on them.",
            "train: images/train",
            f"val: images/{'val' if has_val else 'train'}",
            "names:",
            *(
                f"  {n}: {json.dumps(name, ensure_ascii=False)}"
                for name, n in self._class_ids.items()
            ),
        ]
        return "\n".join(lines) + "\n"

    def _write(self, name: str, content: str | bytes) -> None:
        path = self._opened() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def _opened(self) -> Path:
        self._partial = self._partial or partial_folder(self._folder)
        return self._partial


def _is_due(sign: _TrackedSign, read: Detection, selection: Selection) -> bool:
    """A box in just one frame is a flicker, and chooses nothing."""
    if read.label not in selection.signs or not sign.views:
        return False
    if sign.chosen_size is None:
        return True
    has_grown = not 1 / _SIZE_STEP < _size(read) / sign.chosen_size < _SIZE_STEP
    return has_grown or (_is_doubtful(sign, read, selection) and not sign.has_doubtful_frame)


def _is_doubtful(sign: _TrackedSign, read: Detection, selection: Selection) -> bool:
    return read.score < selection.min_score or sign.last_read not in (None, read.label)


def _size(read: Detection) -> float:
    x1, y1, x2, y2 = read.box
    return max(x2 - x1, y2 - y1, 1)


def _plain_stem(source: str) -> str:
    return re.sub(r"[^\w-]+", "_", PurePath(source).stem)[:_LONGEST_NAME].strip("_") or "frame"
