"""Reads datasets, whatever their format, and checks them on the way."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from signsight_training.catalogue import OTHER
from signsight_training.datasets.checking import Checked, check_listing
from signsight_training.datasets.corpus import Corpus, DatasetError, Picture
from signsight_training.datasets.files import Files
from signsight_training.datasets.formats import plain, yolo
from signsight_training.datasets.formats.coco import read_coco
from signsight_training.datasets.formats.german import read_gtsdb, read_gtsrb
from signsight_training.datasets.formats.voc import read_voc
from signsight_training.datasets.listing import Entry, Findings, Listing
from signsight_training.datasets.looks import copies
from signsight_training.datasets.names import Naming
from signsight_training.datasets.report import Check
from signsight_training.datasets.splitting import hold_out, name_drives, reconcile

log = logging.getLogger(__name__)

_EXPECTED = (
    "expected YOLO, Pascal VOC, COCO, GTSDB, GTSRB, crops in folders named after signs, "
    "pictures, typefaces, or a sign's face as SVG or PNG"
)


@dataclass
class _Dataset:
    path: Path
    listing: Listing
    findings: Findings
    drawn: Corpus = field(default_factory=Corpus)
    files: Files | None = None
    pictures: list[Checked] = field(default_factory=list)


def read_datasets(paths: Iterable[Path], naming: Naming | None = None) -> Corpus:
    """Logs the check. Only a dataset of which nothing can be used is an error."""
    check = check_datasets(paths, naming)
    for line in check.lines():
        log.info("%s", line)
    return check.corpus


def check_datasets(paths: Iterable[Path], naming: Naming | None = None) -> Check:
    naming, findings = naming or Naming(), Findings()
    # Faces first: the labels that they add apply to the other datasets' names too.
    distinct = {path.resolve(): path for given in paths for path in _parts(given)}.values()
    datasets = [_list(path, naming) for path in sorted(distinct, key=Path.is_dir)]
    for dataset in datasets:
        _check(dataset, naming)
        findings.faults += dataset.findings.faults
        findings.notes += dataset.findings.notes
    pairs = []
    for are_crops in (False, True):
        alike = [p for d in datasets if d.listing.are_crops == are_crops for p in d.pictures]
        pairs += _copies(alike, are_crops=are_crops)
    _note_copies(pairs, findings)
    reconcile([picture for dataset in datasets for picture in dataset.pictures], pairs)
    parts = [(each.path, each.listing.format, _corpus(each, naming)) for each in datasets]
    for place, name in naming.unused():
        findings.note(place, f"no dataset has the name {name!r}")
    return Check(parts, findings, tuple(naming.new_labels))


def _parts(path: Path) -> list[Path]:
    """An inventory's export is two datasets in one folder."""
    names = {entry.name for entry in path.glob("[!.]*")} - {"names.yaml"}
    return [path / name for name in sorted(names)] if names == {"crops", "frames"} else [path]


def _list(path: Path, naming: Naming) -> _Dataset:
    if not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    findings = Findings()
    suffix = path.suffix.lower() if path.is_file() else None
    if suffix in plain.FACE_SUFFIXES:
        face = plain.read_face(path, naming)
        return _Dataset(path, Listing("a face", []), findings, Corpus(faces=[face]))
    if suffix in plain.FONT_SUFFIXES:
        return _Dataset(path, Listing("a typeface", []), findings, Corpus(fonts=[path]))
    if suffix in yolo.YAML_SUFFIXES:
        files = Files(yolo.folder_of(path))
        if listing := yolo.read_yolo(files, findings, path):
            return _Dataset(path, _with_unlisted(listing, files, findings), findings, files=files)
        raise DatasetError(f"{path}: there are no pictures with YOLO labels in {files.folder}")
    if suffix is not None:
        raise DatasetError(f"{path}: give the dataset's folder; {_EXPECTED}")
    files = Files(path)
    # A file that one reader cannot make out is no fault if the labels turn out to be elsewhere.
    doubts = []
    for read in (read_gtsdb, read_gtsrb, read_coco, read_voc, yolo.read_yolo):
        if listing := read(files, findings):
            return _Dataset(path, _with_unlisted(listing, files, findings), findings, files=files)
        doubts += findings.faults
        findings = Findings()
    listing, drawn = plain.read_plain(files, naming, findings)
    if doubts and listing.format == plain.UNLABELLED:
        raise _refusal(path, doubts)
    return _Dataset(path, listing, findings, drawn, files)


def _refusal(path: Path, faults: list[str]) -> DatasetError:
    causes = "\n  ".join(["none of its labels can be used:", *faults]) if faults else _EXPECTED
    return DatasetError(f"{path}: {causes}")


def _with_unlisted(listing: Listing, files: Files, findings: Findings) -> Listing:
    """Names the pictures that no label file speaks of."""
    listed = {entry.path for entry in listing.entries}
    labelled_folders = {path.parent for path in listed}
    unlisted = defaultdict(list)
    for path in files.pictures:
        if path not in listed:
            unlisted[path.parent].append(path)
    for folder, paths in unlisted.items():
        if folder not in labelled_folders:
            findings.note(folder, f"its {len(paths)} pictures have no {listing.format} labels")
            continue
        for path in paths:
            findings.fault(path, "its label file or row is missing; not taken to be free of signs")
            listing.entries.append(Entry(path, finished=False))
    return listing


def _check(dataset: _Dataset, naming: Naming) -> None:
    listing, faults = dataset.listing, dataset.findings.faults
    dataset.pictures = pictures = check_listing(listing, naming, dataset.findings)
    is_unlabelled = listing.are_backgrounds or listing.format == plain.UNLABELLED
    has_labels = any(picture.signs for picture in pictures)
    # Where every row is bad, the pictures that seem free of signs cannot be trusted either.
    if not (has_labels or dataset.drawn.summary() or (pictures and (is_unlabelled or not faults))):
        raise _refusal(dataset.path, faults)
    if dataset.files:
        name_drives(pictures, dataset.files, are_crops=listing.are_crops)
    hold_out(pictures, _copies(pictures, are_crops=listing.are_crops))


def _copies(pictures: Sequence[Checked], *, are_crops: bool) -> list[tuple[Checked, Checked]]:
    # Crops of different signs of one kind are too alike to tell by their thumbnails.
    pairs = copies([picture.look for picture in pictures], near=not are_crops)
    return [(pictures[first], pictures[second]) for first, second in pairs]


def _note_copies(pairs: Sequence[tuple[Checked, Checked]], findings: Findings) -> None:
    named = set()
    for first, copy in pairs:
        path, original = copy.entry.path, first.entry.path
        if first.look.digest == copy.look.digest:
            labels = [sorted(sign.label or "" for sign in each.signs) for each in (first, copy)]
            differently = "" if labels[0] == labels[1] else ", labelled differently"
            findings.note(path, f"a duplicate of {original}{differently}")
            fewer, more = sorted((first, copy), key=lambda picture: len(picture.signs))
            fewer.entry.finished &= len(fewer.signs) == len(more.signs)
        elif path not in named:
            findings.note(path, f"nearly a duplicate of {original}")
        named.add(path)


def _corpus(dataset: _Dataset, naming: Naming) -> Corpus:
    listing, corpus = dataset.listing, Corpus()
    named = {naming.label_for(name) for name in listing.names if naming.knows(name)}
    if not listing.are_crops:
        named |= {sign.label for picture in dataset.pictures for sign in picture.signs}
    covers = frozenset(label for label in named if label and label != OTHER)
    if listing.are_backgrounds:
        covers = frozenset([*naming.labels, OTHER])
    for checked in dataset.pictures:
        entry = checked.entry
        picture = Picture(entry.path, checked.signs, entry.group, covers, checked.held_out)
        if entry.finished and not listing.are_crops:
            corpus.scenes.append(picture)
            continue
        if not listing.are_crops:
            corpus.unfinished.append(picture := replace(picture, covers=frozenset()))
        corpus.crops += [replace(picture, signs=(sign,)) for sign in picture.signs]
    return corpus + dataset.drawn
