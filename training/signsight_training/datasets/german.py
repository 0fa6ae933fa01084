"""The German benchmarks: GTSDB's scenes and GTSRB's crops."""

from collections import defaultdict
from pathlib import Path

from signsight_training.catalogue import GERMAN_BENCHMARK_SIGNS
from signsight_training.datasets.corpus import (
    Corpus,
    DatasetError,
    Picture,
    Sign,
    files_under,
    numbered_lines,
)

GTSRB_HEADER = "Filename;Width;Height;Roi.X1"
_COVERS = frozenset(GERMAN_BENCHMARK_SIGNS)
_LABEL_BY_ID = dict(enumerate(GERMAN_BENCHMARK_SIGNS))


def read_gtsdb(folder: Path) -> Corpus:
    # Keyed by stem, because gt.txt says .ppm whatever the pictures have been saved as.
    paths = {path.stem: path for path in files_under(folder) if path.parent == folder}
    signs: dict[str, dict[Sign, None]] = defaultdict(dict)  # ordered, and a doubled row counts once
    for place, line in numbered_lines(folder / "gt.txt"):
        name, *numbers = line.split(";")
        if Path(name).stem not in paths:
            raise DatasetError(f"{place}: there is no picture for {name}")
        signs[Path(name).stem][_sign(place, numbers, inclusive=True)] = None
    return Corpus(
        scenes=[Picture(path, tuple(signs[stem]), stem, _COVERS) for stem, path in paths.items()]
    )


def read_gtsrb(tables: list[Path]) -> Corpus:
    crops = []
    for table in tables:
        for place, line in numbered_lines(table)[1:]:
            name, *numbers = line.split(";")
            track = Path(name).stem.rpartition("_")[0] or None
            sign = _sign(place, numbers[2:], inclusive=False)
            crops.append(Picture(table.parent / name, (sign,), track, _COVERS))
    return Corpus(crops=crops)


def _sign(place: str, numbers: list[str], *, inclusive: bool) -> Sign:
    try:
        x1, y1, x2, y2, class_id = map(int, numbers)
        return Sign((x1, y1, x2 + inclusive, y2 + inclusive), _LABEL_BY_ID[class_id])
    except (ValueError, KeyError) as error:
        raise DatasetError(f"{place}: expected four corners and a class from 0 to 42") from error
