"""A model folder that someone has edited loads rightly, or is refused by its cause."""

import json
import shutil

import pytest

from signsight_core.errors import ModelError
from signsight_core.selection import MAIN_SIGNS
from signsight_models.manifest import DEFAULT_MODEL, Manifest
from signsight_models.network_check import check_networks

STORED = json.loads((DEFAULT_MODEL / "model.json").read_bytes())
LABELS, READER = STORED["labels"], STORED["reader"]


@pytest.fixture
def folder(tmp_path):
    for path in DEFAULT_MODEL.glob("*.int8.onnx"):
        shutil.copy(path, tmp_path)
    return tmp_path


def load(folder, encoding="utf-8", **changes):
    (folder / "model.json").write_text(json.dumps(STORED | changes), encoding)
    manifest = Manifest.load(folder)
    check_networks(folder, manifest, "int8")
    return manifest


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"labels": [name for name in LABELS if name != "danger"]}, f"trained on {len(LABELS)}"),
        ({"labels": ["mine", *LABELS]}, f"lists {len(LABELS) + 1} labels"),
        ({"labels": [name.replace("danger", "stop") for name in LABELS]}, "'stop' 2 times"),
        ({"labels": sorted(LABELS)}, "restore the order of the labels"),
        ({"labels": "stop"}, r"\$.labels"),
        ({"default_signs": ["stop", "gone"]}, "default_signs names 'gone'"),
        ({"default_signs": []}, "default_signs"),
        ({"min_score": 80}, "min_score"),
        ({"min_score": float("nan")}, "min_score"),
        ({"min_score": "0.8"}, "min_score"),
        ({"min_scor": 0.8}, "no field named 'min_scor'"),
        ({"long_side": 0}, "long_side"),
        ({"long_side": 500}, "long_side is 500"),
        ({"reader": None}, "a reader belongs"),
        ({"reader": None, "architecture": "yolov5n"}, "trained on 1"),
        ({"reader": READER | {"side": READER["side"] * 2}}, "the reader's side"),
        ({"reader": READER | {"calibration": [1, 0]}}, "calibration"),
        ({"format_version": 2}, "needs a newer SignSight"),
        ({"format_version": None}, "format_version"),
    ],
)
def test_a_description_that_is_wrong_is_refused(folder, changes, cause):
    with pytest.raises(ModelError, match=cause):
        load(folder, **changes)


@pytest.mark.parametrize(
    ("source", "target"),
    [("finder.int8.onnx", "reader"), ("reader.int8.onnx", "finder"), ("model.json", "reader")],
)
def test_a_file_that_is_not_its_network_is_refused(folder, source, target):
    shutil.copy(DEFAULT_MODEL / source, folder / f"{target}.int8.onnx")
    with pytest.raises(ModelError, match=rf"{target}\.int8\.onnx"):
        load(folder)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_saved_by_notepad_is_the_same(folder, encoding):
    assert load(folder, encoding) == Manifest.load(DEFAULT_MODEL)


def test_whoever_reports_the_16_reports_every_limit_and_any_other_list_stands(folder):
    labels = [name.replace("danger", "Speed Limit 7") for name in LABELS]
    reported = set(load(folder, labels=labels, default_signs=MAIN_SIGNS).default_signs)
    limits = {"speed_limit_40", "Speed Limit 7", "end_of_speed_limit", "end_of_all_limits"}
    assert limits | set(MAIN_SIGNS) <= reported and "roundabout" not in reported
    assert load(folder, default_signs=["yield"]).default_signs == ("yield",)
    assert load(folder, default_signs=["all"]).default_signs == tuple(LABELS)
