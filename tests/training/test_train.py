"""Real training runs, kept short by a drawn dataset."""

import shutil

import pytest
import torch
from safetensors.torch import load_file

from signsight import Client, Detector
from signsight_bench.server_process import SERVE, server_process
from signsight_models.errors import ModelError
from signsight_models.manifest import DEFAULT_MODEL, Manifest
from signsight_training.catalogue import DEFAULT_SIGNS
from signsight_training.export import to_onnx
from signsight_training.networks.finder import build_finder
from tests.helpers import STOP, assert_finds, drawn, encoded, signsight


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    (folder / "data.yaml").write_text(f"names: {list(DEFAULT_SIGNS)}")
    for number in range(0, 300, 6):
        frame = drawn(number, 640, 360)
        (folder / f"{number}.jpg").write_bytes(encoded(frame.pixels))
        rows = []
        for sign in frame.signs:
            x1, y1, x2, y2 = sign.box
            box = (x1 + x2) / 1280, (y1 + y2) / 720, (x2 - x1) / 640, (y2 - y1) / 360
            rows.append(" ".join(map(str, [DEFAULT_SIGNS.index(sign.label), *box])))
        (folder / f"{number}.txt").write_text("\n".join(rows))
    return folder


def test_the_cascade_fine_tunes_and_a_resumed_run_ends_on_the_same_weights(dataset, tmp_path):
    out, before = tmp_path / "tuned", sorted(dataset.iterdir())
    command = ["train", dataset, "--out", out, "--weights", DEFAULT_MODEL]
    command += ["--rounds=2", "--finder-steps=3", "--reader-steps=3"]
    signsight(*command)
    assert_finds(Detector(out).detect(drawn(STOP).pixels), drawn(STOP).signs)
    weights = {path.name: path.read_bytes() for path in out.glob("*.safetensors")}
    assert len(weights) == 2
    assert all(content != (DEFAULT_MODEL / name).read_bytes() for name, content in weights.items())

    shutil.rmtree(out / "checkpoints" / "round-2")
    assert "Resuming after round 1" in signsight(*command).stderr
    assert weights == {name: (out / name).read_bytes() for name in weights}
    assert "other data or settings" in signsight(*command, "--seed=1", status=1).stderr
    assert sorted(dataset.iterdir()) == before


def test_a_stock_yolov5_goes_through_training_export_and_the_server(dataset, tmp_path):
    out = tmp_path / "stock"
    signsight("train", dataset, "--out", out, "--arch=yolov5n", "--rounds=1", "--finder-steps=500")
    assert Manifest.load(out).reader is None
    with server_process([*SERVE, f"--model={out}"]) as server, Client(server.address) as client:
        assert client.describe().labels == DEFAULT_SIGNS
        assert_finds(client.detect(drawn(STOP).pixels), drawn(STOP).signs)

    # Two steps leave a fresh network blind, so this passes only if the checkpoint is used.
    network = build_finder("yolov5n", len(DEFAULT_SIGNS))
    network.load_state_dict(load_file(out / "finder.safetensors"))
    torch.save({"model": network, "train_args": {}}, tmp_path / "best.pt")
    command = ["train", dataset, "--arch=yolov5n", "--rounds=1", "--finder-steps=2", "--out"]
    signsight(*command, tmp_path / "tuned", "--weights", tmp_path / "best.pt")
    assert_finds(Detector(tmp_path / "tuned").detect(drawn(STOP).pixels), drawn(STOP).signs)


def test_an_export_that_disagrees_is_refused_and_replaces_nothing(tmp_path, monkeypatch):
    folder = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    quantise = to_onnx.quantise

    def calibrate_on_darkness(source, target, batches):
        quantise(source, target, [batches[0] // 128])

    monkeypatch.setattr(to_onnx, "quantise", calibrate_on_darkness)
    with pytest.raises(ModelError, match=r"int8 export agrees .* 98% are required"):
        to_onnx.export_onnx(folder, [])
    for path in DEFAULT_MODEL.iterdir():
        assert (folder / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", DEFAULT_MODEL], "holds a model already"),
        (["--out=inside"], "inside a dataset"),
    ],
)
def test_training_overwrites_no_model_and_enters_no_dataset(dataset, arguments, cause):
    assert cause in signsight("train", ".", *arguments, cwd=dataset, status=1).stderr
