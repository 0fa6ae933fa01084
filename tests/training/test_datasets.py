import numpy as np
import pytest

from signsight_training.catalogue import DEFAULT_SIGNS, LABELS, MIRRORED, OTHER
from signsight_training.datasets.corpus import DatasetError, Sign
from signsight_training.datasets.discovery import read_dataset
from signsight_training.synthesis.artwork import label_of
from tests.helpers import encoded

PICTURE = encoded(np.zeros((100, 200, 3), np.uint8))
NAMES = "names: [give-way, toc-do-toi-da-cho-phep, no-horn, speed-limit-50]\ndownload: exit 1"


def dataset(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dataset(folder)


def test_gtsdb_corners_are_inclusive_and_a_doubled_row_counts_once(tmp_path):
    rows = "\ufeffa.ppm;1;2;10;20;14\r\n\r\na.ppm;1;2;10;20;14\r\n"
    scenes = dataset(tmp_path, {"a.jpg": PICTURE, "b.jpg": PICTURE, "gt.txt": rows}).scenes
    assert [scene.signs for scene in scenes] == [(Sign((1, 2, 11, 21), "stop"),), ()]


def test_yolo_boxes_polygons_and_vague_names(tmp_path):
    rows = "0 .5 .5 .1 .2\n2 .1 .1 .2 .1 .2 .3\n3 .8 .5 .1 .2\n1 .8 .5 .1 .2\n1 .3 .8 .1 .2"
    name = "van1_f0012_jpg.rf.0a1b"
    files = {"data.yaml": NAMES, f"t/images/{name}.jpg": PICTURE, f"t/labels/{name}.txt": rows}
    (scene,) = dataset(tmp_path, files).scenes
    assert [sign.label for sign in scene.signs] == ["yield", OTHER, "speed_limit_50", None]
    assert scene.signs[0].box == pytest.approx((90, 40, 110, 60))
    assert scene.signs[1].box == pytest.approx((20, 10, 40, 30))
    assert (scene.group, scene.covers) == ("van1", {"yield", "speed_limit_50"})


def test_voc_and_crops(tmp_path):
    box = "<xmin>11</xmin><ymin>21</ymin><xmax>30</xmax><ymax>40</ymax>"
    xml = f"<annotation><object><name>Stop</name><bndbox>{box}</bndbox></object></annotation>"
    (scene,) = dataset(tmp_path / "voc", {"a.jpg": PICTURE, "a.xml": xml}).scenes
    assert scene.signs == (Sign((10, 20, 30, 40), "stop"),)
    crops = dataset(tmp_path / "crops", {"274030/a.jpg": PICTURE, "999001/a.jpg": PICTURE}).crops
    assert [crop.signs[0].label for crop in crops] == ["speed_limit_30", OTHER]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "expected GTSDB"),
        ({"a.jpg": PICTURE}, "a folder named backgrounds"),
        ({"a.jpg": PICTURE, "gt.txt": "\na.ppm;1;2;3"}, r"gt\.txt:2: expected four corners"),
        ({"gt.txt": "a.ppm;1;2;3;4;5"}, r"gt\.txt:1: there is no picture"),
        ({"data.yaml": NAMES, "a.jpg": PICTURE, "a.txt": "9 .5 .5 .1 .1"}, r"a\.txt:1: expected"),
        ({"data.yaml": "nc: 3"}, "list of `names`"),
        ({"a.jpg": PICTURE, "a.xml": "<annotation>"}, "not Pascal VOC"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(tmp_path, files, cause):
    with pytest.raises(DatasetError, match=cause):
        dataset(tmp_path, files)


@pytest.mark.parametrize("name", ["gtsrb-train", "vietnam-train"])
def test_no_track_or_drive_is_on_both_sides_of_the_split(real_data, name):
    corpus = read_dataset(real_data(name))
    held, kept = (corpus.split(held_out=side) for side in (True, False))
    held, kept = held.scenes + held.crops, kept.scenes + kept.crops
    assert 0.05 < len(held) / len(kept) < 0.3
    assert len({picture.group for picture in kept}) < len(kept) / 4
    assert {picture.group for picture in held}.isdisjoint(picture.group for picture in kept)


def test_every_sign_has_artwork_and_us_designs_are_other(real_data):
    labels = {path.stem: label_of(path) for path in real_data("artwork").rglob("*.svg")}
    assert set(labels.values()) == {*LABELS, OTHER, None}
    assert labels["regulatory--maximum-speed-limit-50--g1"] == "speed_limit_50"
    assert labels["regulatory--maximum-speed-limit-50--g3"] == OTHER
    assert labels["information--minimum-speed-50--g1"] == OTHER


def test_mirroring_changes_direction_and_never_touches_lettering():
    assert len(DEFAULT_SIGNS) == 16 and set(DEFAULT_SIGNS) < set(LABELS)
    assert all(MIRRORED[MIRRORED[label]] == label for label in MIRRORED)
    assert all(MIRRORED[label] != label for label in MIRRORED if "left" in label)
    assert not [label for label in MIRRORED if "limit" in label or label == "stop"]
