"""Tells drives and tracks apart, and holds some out whole, so that neighbours do not leak."""

import itertools
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from networkx.utils import UnionFind  # type: ignore[import-untyped]

from signsight_training.catalogue import LABELS, OTHER
from signsight_training.datasets.checking import Checked
from signsight_training.datasets.files import Files

_ONE_IN = 8
_MOST_HELD_OUT = 1 / 3
_MANY_GROUPS = 2 * _ONE_IN
_FEWEST_TO_CUT = 3 * _ONE_IN
_ALIKE_IN_VIDEO = 0.85
_ROBOFLOW_SUFFIX = re.compile(r"(_[A-Za-z]+)?\.rf\.[0-9A-Za-z]+$")
_NUMBERED = re.compile(r"(?P<drive>.*?)([ _-]+f(rame)?)?[ _(-]*(?P<number>\d+(\.\d+)?)\)?", re.I)
_NO_DRIVE = re.compile("|f|frames?|img|images?|dsc|pic|photo", re.I)


def name_drives(pictures: Sequence[Checked], files: Files, *, are_crops: bool) -> None:
    """Give a group to each picture that its format has not given one."""
    runs: dict[tuple[str, bool], dict[tuple[float, str], list[Checked]]] = defaultdict(dict)
    for picture in pictures:
        entry = picture.entry
        if entry.group:
            continue
        # Roboflow's augmented copies of a picture differ only in this suffix.
        entry.group = name = _ROBOFLOW_SUFFIX.sub("", entry.path.stem)
        if numbered := _NUMBERED.fullmatch(name):
            is_named = not _NO_DRIVE.fullmatch(numbered["drive"])
            drive = numbered["drive"] if is_named else "/".join(files.subfolders(entry.path))
            frame = float(numbered["number"]), name
            runs[drive, is_named].setdefault(frame, []).append(picture)
    for (drive, is_named), run in runs.items():
        frames = [run[frame] for frame in sorted(run)]
        is_most = sum(map(len, frames)) > len(pictures) / 2
        is_long = len(frames) >= _FEWEST_TO_CUT
        if are_crops:  # a folder's crops are numbered in no known order, so none is held out
            _join(frames, drive if is_named else None)
        elif is_long and (is_most or not is_named) and not _is_video(frames):
            continue
        elif is_long and is_most:
            for stretch in _stretches(frames):
                _join(stretch, f"{drive}/{stretch[0][0].entry.group}")
        else:
            _join(frames, drive or frames[0][0].entry.group)


def _join(frames: Sequence[list[Checked]], group: str | None) -> None:
    for picture in itertools.chain(*frames):
        picture.entry.group = group


def _is_video(frames: Sequence[list[Checked]]) -> bool:
    """Whether neighbours by number are more alike than distant ones. Photos' are not."""
    looks = [copies[0].look for copies in frames]
    near, far = (
        np.quantile([a.distance(b) for a, b in zip(looks, looks[step:], strict=False)], 0.25)
        for step in (1, len(looks) // 3)
    )
    return bool(near <= far * _ALIKE_IN_VIDEO)


def _stretches(frames: list[list[Checked]]) -> list[list[list[Checked]]]:
    """Cuts the only drive, where no sign is in view if it can, and where the view changes most."""

    def fitness(cut: int) -> tuple[bool, float]:
        before, after = frames[cut - 1][0], frames[cut][0]
        shared = {sign.label for sign in before.signs} & {sign.label for sign in after.signs}
        return not shared, before.look.distance(after.look)

    length = len(frames) / _ONE_IN
    windows = (range(int((n - 0.5) * length), int((n + 0.5) * length)) for n in range(1, _ONE_IN))
    cuts = [max(window, key=fitness) for window in windows]
    cuts = [cut for cut in cuts if fitness(cut)[0]] or cuts
    return [frames[start:end] for start, end in itertools.pairwise([0, *cuts, len(frames)])]


def hold_out(pictures: Sequence[Checked], copies: Sequence[tuple[Checked, Checked]]) -> None:
    """Split one dataset. A hash of each group's name keeps its side as data is added."""
    _join_copies(pictures, copies)
    sizes = Counter(picture.entry.group for picture in pictures if picture.entry.group)
    held = {group for group in sizes if zlib.crc32(group.encode(errors="replace")) % _ONE_IN == 0}
    most = len(pictures) * _MOST_HELD_OUT
    # Among many groups, a sign of ours that one alone shows is a rarity, which artwork teaches.
    dispensable = {None, OTHER, *(LABELS if len(sizes) >= _MANY_GROUPS else ())}
    groups_with = defaultdict(set)
    for picture in pictures:
        for sign in picture.signs:
            if sign.label not in dispensable:
                groups_with[sign.label].add(picture.entry.group or "")
    # With few groups, chance may hold out too much, or all that there is of a sign, or nothing.
    while sum(sizes[group] for group in held) > most:
        held.remove(max(sorted(held), key=sizes.__getitem__))
    for groups in groups_with.values():
        if groups <= held:
            held.remove(max(sorted(groups), key=sizes.__getitem__))
    only_homes = {group for groups in groups_with.values() if len(groups) == 1 for group in groups}
    spare = sorted(group for group in sizes.keys() - only_homes if sizes[group] <= most)
    if spare and not held:
        held.add(min(spare, key=lambda group: abs(sizes[group] - len(pictures) / _ONE_IN)))
    for picture in pictures:
        picture.held_out = picture.entry.group in held


def reconcile(pictures: Sequence[Checked], copies: Sequence[tuple[Checked, Checked]]) -> None:
    """What one dataset holds out, all do. So each one's own split is safe to score on alone."""
    _join_copies(pictures, copies)
    held = {picture.entry.group for picture in pictures if picture.held_out}
    for picture in pictures:
        picture.held_out = picture.entry.group in held


def _join_copies(pictures: Sequence[Checked], copies: Sequence[tuple[Checked, Checked]]) -> None:
    joined = UnionFind()
    for pair in copies:
        if groups := [picture.entry.group for picture in pair if picture.entry.group]:
            joined.union(*groups)
            for picture in pair:
                picture.entry.group = groups[0]
    names = {group: min(groups) for groups in joined.to_sets() for group in groups}
    for picture in pictures:
        picture.entry.group = names.get(picture.entry.group, picture.entry.group)
