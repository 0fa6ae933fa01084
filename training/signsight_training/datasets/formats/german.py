"""The German benchmarks: GTSDB's scenes and GTSRB's crops."""

import re
from pathlib import Path, PureWindowsPath

from signsight_training.catalogue import GERMAN_BENCHMARK_SIGNS
from signsight_training.datasets.files import Files, numbered_lines
from signsight_training.datasets.listing import Entry, Findings, Listing, Mark

_NAMES = dict(enumerate(GERMAN_BENCHMARK_SIGNS))
_GTSRB_COLUMNS = ("roi.x1", "roi.y1", "roi.x2", "roi.y2", "classid")


def read_gtsdb(files: Files, findings: Findings) -> Listing | None:
    tables = [path for path in files.ending(".txt") if path.name == "gt.txt"]
    entries: list[Entry] = []
    for table in tables:
        under = [path for path in files.pictures if path.is_relative_to(table.parent)]
        # The official archive also has each sign cut out, in a folder for each class.
        scenes = [path for path in under if path.parent == table.parent] or under
        # Keyed by stem, because gt.txt says .ppm whatever the pictures have been saved as.
        named = {path.stem: Entry(path, group=path.stem) for path in scenes}
        if not (rows := _rows(table)):
            findings.fault(table, "the file is empty")
        for place, (name, *numbers) in rows:
            if entry := named.get(PureWindowsPath(name).stem):
                _add_mark(entry, place, numbers, findings, inclusive=True)
            else:
                findings.fault(place, f"there is no picture for {name!r}")
        entries += named.values()
    return Listing("GTSDB", entries, list(GERMAN_BENCHMARK_SIGNS)) if tables else None


def read_gtsrb(files: Files, findings: Findings) -> Listing | None:
    pictures = {path.with_suffix(""): path for path in files.pictures}
    entries, is_gtsrb = [], False
    for table in files.ending(".csv"):
        header: list[str] = []
        for place, row in _rows(table):
            if set(_GTSRB_COLUMNS) <= {cell.lower() for cell in row}:
                header, is_gtsrb = [cell.lower() for cell in row], True
            elif header:
                cells = dict(zip(header, row, strict=False))
                name = PureWindowsPath(cells.get("filename") or cells.get("path", ""))
                if path := pictures.get(table.parent.joinpath(*name.parent.parts, name.stem)):
                    entries.append(Entry(path, group=name.stem.rpartition("_")[0] or None))
                    numbers = [cells.get(column, "") for column in _GTSRB_COLUMNS]
                    _add_mark(entries[-1], place, numbers, findings, inclusive=False)
                else:
                    findings.fault(place, f"there is no picture for {name.as_posix()!r}")
    names = list(GERMAN_BENCHMARK_SIGNS)
    return Listing("GTSRB", entries, names, are_crops=True) if is_gtsrb else None


def _rows(table: Path) -> list[tuple[str, list[str]]]:
    """Copies of both benchmarks go round with commas, tabs or spaces for the semicolons."""
    rows = []
    for place, line in numbered_lines(table):
        delimiter = next((mark for mark in ";\t," if mark in line), " ")
        if re.search(r"\w", line):
            rows.append((place, [cell.strip().strip('"') for cell in line.split(delimiter)]))
    return rows


def _add_mark(
    entry: Entry, place: str, numbers: list[str], findings: Findings, *, inclusive: bool
) -> None:
    try:
        x1, y1, x2, y2, class_id = map(int, filter(None, numbers))
    except ValueError:
        findings.fault(place, "expected four corners and a class, as whole numbers")
        entry.finished = False
        return
    name = _NAMES.get(class_id)
    if name is None:
        findings.fault(place, f"class {class_id} is not from 0 to 42; kept as an unnamed sign")
    entry.marks.append(Mark(place, name, (x1, y1, x2 + inclusive, y2 + inclusive)))
