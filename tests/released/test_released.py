"""What users stored with release 0.1.0 still opens. The files beside this one are never edited.

That release wrote them from drawn input. `model/` is its default model without the float files,
`weight_shapes.json` lists that model's safetensors, and `make lint` holds the protocol to `proto/`.
`program.py` follows that release's docs.
"""

import json
import runpy
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from signsight import Detector
from signsight_bench.report import read_report
from signsight_core.errors import SettingError
from signsight_core.files import check_output
from signsight_training.networks.weights import load_network
from tests.client.footage import NOON, gpx, write_clip
from tests.helpers import STOP, assert_finds, drawn, encoded, json_lines, signsight

HERE = Path(__file__).parent
OUTPUTS = {"--jsonl": "frames.jsonl", "--events": "events.jsonl", "--geojson": "signs.geojson"}
# They depend on the model, the tracker or the folder's name.
FREE_VALUES = {"score", "box", "crop", "id", "event", "camera"}


def assert_holds(new, old, place="$"):
    """Fields may have been added, but none has gone or changed its meaning."""
    if isinstance(old, dict):
        assert new.keys() >= old.keys(), place
        for key, value in old.items():
            if key in FREE_VALUES:
                assert type(new[key]) is type(value), f"{place}.{key}"
            else:
                assert_holds(new[key], value, f"{place}.{key}")
    elif isinstance(old, list):
        for number, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{place}[{number}]")
    else:
        assert new == old, place


def test_its_model_folder_is_served_and_can_be_trained_further(tmp_path):
    detector = Detector(HERE / "model", device="cpu")
    assert_finds(detector.detect(drawn(STOP).pixels), drawn(STOP).signs)
    assert {"stop", "speed_limit_40", "end_of_speed_limit"} < set(detector.manifest.default_signs)
    for name, shapes in json.loads((HERE / "weight_shapes.json").read_bytes()).items():
        stored = {key: torch.ones(shape) for key, shape in shapes.items()}
        save_file(stored, tmp_path / f"{name}.safetensors")
        loaded = load_network(tmp_path, detector.manifest, name).state_dict()
        assert all((tensor == 1).all() for tensor in loaded.values())


def test_its_outputs_are_replaced_by_ones_that_say_the_same(tmp_path):
    pictures = [drawn(number, 640, 360).pixels for number in range(270, 300, 3)]
    write_clip(tmp_path / "drive.mp4", pictures, 10, created=NOON)
    (tmp_path / "drive.gpx").write_text(gpx(NOON - 2, 8), "utf-8")
    for name in OUTPUTS.values():
        (tmp_path / name).write_bytes((HERE / name).read_bytes() + b"stale")
    options = [f"{option}={name}" for option, name in OUTPUTS.items()]
    signsight("detect", "drive.mp4", "--model", HERE / "model", *options, cwd=tmp_path)
    new, old = (
        {
            name: (json_lines if name.endswith(".jsonl") else json.loads)(
                (folder / name).read_text()
            )
            for name in OUTPUTS.values()
        }
        for folder in (tmp_path, HERE)
    )
    # The one change, which the changelog gives: a point has moved from the vehicle to its sign.
    for feature, event in zip(new["signs.geojson"]["features"], new["events.jsonl"], strict=True):
        assert feature["geometry"]["coordinates"] == [
            event["sign_longitude"],
            event["sign_latitude"],
        ]
        feature["geometry"]["coordinates"] = [event["longitude"], event["latitude"]]
        assert feature["properties"]["position"] == "sign"
        feature["properties"]["position"] = "vehicle"
    assert_holds(new, old)


def test_a_program_written_from_its_docs_still_runs(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    pictures = [drawn(number, 640, 360).pixels for number in range(270, 300, 6)]
    write_clip(tmp_path / "drive.mp4", pictures, 5)
    (tmp_path / "drive.gpx").write_text(gpx(NOON - 2, 8), "utf-8")
    (tmp_path / "photo.jpg").write_bytes(encoded(pictures[-1]))
    runpy.run_path(str(HERE / "program.py"))["main"](server.address, start=NOON)


def test_its_benchmark_is_read_whole():
    stored = HERE / "bench.json"
    assert_holds(json.loads(read_report(stored).to_json()), json.loads(stored.read_bytes()))


@pytest.mark.parametrize("name", ["bench.json", "gpu_check.json"])
def test_its_measurements_are_known_as_signsights_own(tmp_path, name):
    check_output(Path(shutil.copy(HERE / name, tmp_path)))
    (tmp_path / name).write_text('{"format_version": 1, "mine": true}')
    with pytest.raises(SettingError, match="not an earlier output"):
        check_output(tmp_path / name)
