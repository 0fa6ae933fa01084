"""Real training runs, kept short by a drawn dataset."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from signsight import Client, Detection, Detector
from signsight_bench.server_process import SERVE, server_process
from signsight_core.errors import ModelError, SettingError
from signsight_core.selection import MAIN_SIGNS
from signsight_models.cpu.openvino_runner import OpenVinoNetwork
from signsight_models.manifest import DEFAULT_MODEL, Calibration, Manifest
from signsight_training.blueprint import fresh_manifest
from signsight_training.calibration import fit
from signsight_training.export import to_onnx
from signsight_training.loop.batches import Tiles
from signsight_training.loop.checkpoints import claim_checkpoints
from signsight_training.loop.losses import FinderLoss
from signsight_training.loop.optimiser import Optimiser
from signsight_training.networks.finder import build_finder
from signsight_training.networks.graphs import as_network
from signsight_training.networks.weights import (
    build_network,
    load_graph,
    load_network,
    save_weights,
    start_from,
)
from signsight_training.recipe import FINE_TUNING, Recipe
from signsight_training.synthesis.materials import Materials
from signsight_training.train import plan, train
from tests.helpers import STOP, assert_finds, drawn, encoded, signsight, users_environment


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive")
    (folder / "data.yaml").write_text(f"names: {list(MAIN_SIGNS)}")
    for number in range(0, 300, 6):
        frame = drawn(number, 640, 360)
        (folder / f"{number}.jpg").write_bytes(encoded(frame.pixels))
        rows = []
        for sign in frame.signs:
            x1, y1, x2, y2 = sign.box
            box = (x1 + x2) / 1280, (y1 + y2) / 720, (x2 - x1) / 640, (y2 - y1) / 360
            rows.append(" ".join(map(str, [MAIN_SIGNS.index(sign.label), *box])))
        (folder / f"{number}.txt").write_text("\n".join(rows))
    return folder


def test_the_cascade_fine_tunes_and_a_resumed_run_ends_on_the_same_weights(dataset, tmp_path):
    out, before = tmp_path / "tuned", sorted(dataset.iterdir())
    command = ["train", dataset, "--out", out]
    command += ["--rounds=2", "--finder-steps=3", "--reader-steps=3"]
    signsight(*command)
    assert_finds(Detector(out).detect(drawn(STOP).pixels), drawn(STOP).signs)
    weights = {path.name: path.read_bytes() for path in out.glob("*.safetensors")}
    assert len(weights) == 2
    assert all(content != (DEFAULT_MODEL / name).read_bytes() for name, content in weights.items())

    shutil.rmtree(out / "checkpoints" / "round-2")
    assert "Resuming after round 1" in signsight(*command).stderr
    assert weights == {name: (out / name).read_bytes() for name in weights}
    assert sorted(dataset.iterdir()) == before


def test_a_run_resumes_on_moved_data_but_not_on_corrected_data(dataset, tmp_path):
    def claim(data, weights=None, seed=0):
        recipe = Recipe(seed=seed)
        job, _, digest = plan([data], tmp_path / "out", recipe, weights, None, own_labels=False)
        claim_checkpoints(job, digest)

    first, moved = tmp_path / "first", tmp_path / "moved"
    first.mkdir()
    shutil.copy(dataset / "0.jpg", first)
    (first / "classes.txt").write_text("stop\nyield")
    (first / "0.txt").write_text("0 .2 .2 .1 .1\n1 .6 .6 .1 .1")
    claim(first)
    claim(shutil.copytree(first, moved))
    for name, content in (
        ("0.txt", b"1 .2 .2 .1 .1\n0 .6 .6 .1 .1"),
        ("0.txt", b"0 .2 .2 .1 .1\n1 .6 .7 .1 .1"),
        ("0.jpg", (dataset / "6.jpg").read_bytes()),
    ):
        shutil.copytree(first, moved, dirs_exist_ok=True)
        (moved / name).write_bytes(content)
        with pytest.raises(SettingError, match=r"changed: data\)"):
            claim(moved)
    with pytest.raises(SettingError, match=r"changed: weights\)"):
        claim(first, DEFAULT_MODEL)
    with pytest.raises(SettingError, match=r"changed: seed\)"):
        claim(first, seed=1)


FACE = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100">
<circle cx="50" cy="50" r="44" fill="white" stroke="#d71923" stroke-width="11"/>
<path d="M30 50 50 28 70 50 50 72Z" fill="#108030"/></svg>"""


def test_a_sign_is_added_from_one_drawing_and_unlabelled_frames(dataset, tmp_path):
    frames, face, out = tmp_path / "frames", tmp_path / "green_lane.svg", tmp_path / "model"
    shutil.copytree(dataset, frames, ignore=shutil.ignore_patterns("*.txt", "*.yaml"))
    face.write_text(FACE)
    steps = ["--rounds=1", "--finder-steps=2", "--reader-steps=100", "--reader-batch=64"]
    signsight("train", frames, face, "--out", out, *steps)

    scene = Image.fromarray(drawn(STOP).pixels)
    pen = ImageDraw.Draw(scene)
    pen.ellipse((200, 150, 270, 220), "white", "#c82028", 8)
    pen.regular_polygon((235, 185, 15), 4, 45, "#187838")
    added = Detection("green_lane", 1, (200, 150, 270, 220))
    found = Detector(out).detect(np.asarray(scene))
    assert_finds(found, [*drawn(STOP).signs, added])


@pytest.mark.parametrize("own_labels", [False, True])
def test_a_users_labels_are_reported_beside_ours_or_alone(dataset, tmp_path, own_labels):
    data, names = tmp_path / "data", tmp_path / "names.yaml"
    data.mkdir()
    shutil.copy(dataset / "0.jpg", data)
    (data / "0.txt").write_text("0 .2 .2 .1 .1\n1 .6 .6 .1 .1\n2 .8 .8 .1 .1\n3 .4 .4 .1 .1")
    (data / "classes.txt").write_text("Halt\nHydrant\nSpeed Limit 25\nroundabout")
    names.write_text("Halt: stop\nHydrant: hydrant")
    job, *_ = plan([data], tmp_path / "out", FINE_TUNING, None, names, own_labels=own_labels)
    taught = {"stop", "hydrant", "speed_limit_25", "roundabout"}
    ours = () if own_labels else Manifest.load(DEFAULT_MODEL).default_signs
    assert set(job.manifest.default_signs) == taught.union(ours)
    assert job.manifest.labels == (*Manifest.load(DEFAULT_MODEL).labels, "hydrant")


def test_our_drawings_do_not_contradict_a_users_name_for_the_same_sign(dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    names = [name.replace("speed_limit_50", "Ortstempo") for name in MAIN_SIGNS]
    (data / "data.yaml").write_text(f"names: {names}")
    job, *_ = plan([data], tmp_path / "out", FINE_TUNING, None, None, own_labels=True)
    pasted = set(Materials(job.corpus, job.recipe, job.manifest).odds)
    assert "speed_limit_50" not in pasted | set(job.manifest.default_signs)
    assert {"speed_limit_30", "speed_limit_90"} <= pasted


@pytest.mark.parametrize("family", ["yolov10n", "yolo11n", "yolo26n"])
def test_each_family_learns_a_batch_and_exports_what_it_learnt(family, tmp_path):
    torch.manual_seed(0)
    manifest, recipe = fresh_manifest(family), Recipe(architecture=family, learning_rate=3e-3)
    pixels = torch.from_numpy(np.stack([drawn(STOP, 160, 96).pixels[:, :96]] * 2))
    boxes = torch.tensor([[tile, 9, 20, 20, 60, 60] for tile in (0.0, 1.0)])
    network = build_network(manifest, "finder")
    lesson, optimiser = FinderLoss(network, None, recipe), Optimiser(network, recipe)
    batch = Tiles(pixels, boxes, torch.tensor([False, False]))
    before = lesson.loss(batch)
    optimiser.step(before, done=0.9)
    assert lesson.loss(batch) < before

    save_weights(tmp_path, "finder", network)
    graph, path = load_graph(tmp_path, manifest, "finder"), tmp_path / "finder.onnx"
    to_onnx.write_onnx(graph, pixels.numpy(), path, to_onnx.FREE_AXES["finder"])
    canvas = drawn(STOP, 160, 96).pixels[None]
    expected = as_network(graph)(canvas)[0, 0, 4]
    assert OpenVinoNetwork(path)(canvas)[0, 0, 4] == pytest.approx(expected, rel=0.01)


def test_calibration_recovers_the_odds_that_made_its_examples():
    rng, true = np.random.default_rng(0), np.array([0.7, 1.2, 0.5])
    features = np.column_stack([rng.normal(0, 3, (20_000, 2)), np.ones(20_000)])
    right = rng.random(20_000) < 1 / (1 + np.exp(-features @ true))
    assert fit(features, right, Calibration(1, 0, 0)) == pytest.approx(true, abs=0.06)


def test_a_stock_yolov5_goes_through_training_export_and_the_server(dataset, tmp_path):
    out = tmp_path / "stock"
    patient = users_environment() | {"OMP_WAIT_POLICY": "passive"}  # other tests share the cores
    steps = ["--rounds=1", "--finder-steps=200", "--finder-batch=8"]
    signsight("train", dataset, "--out", out, "--arch=yolov5n", "--own-labels", *steps, env=patient)
    assert Manifest.load(out).reader is None
    with server_process([*SERVE, f"--model={out}"]) as server, Client(server.address) as client:
        assert {"stop", "yield"} < set(client.describe().labels) < set(MAIN_SIGNS)
        assert_finds(client.detect(drawn(STOP).pixels), drawn(STOP).signs)

    # Two steps leave a fresh network blind, so this passes only if the checkpoint is used.
    network = load_network(out, Manifest.load(out), "finder")
    torch.save({"model": network, "train_args": {}}, tmp_path / "best.pt")
    steps = ["--rounds=1", "--finder-steps=2", "--finder-batch=8"]
    options = ["--arch=yolov5n", "--own-labels", f"--weights={tmp_path / 'best.pt'}", *steps]
    signsight("train", dataset, "--out", tmp_path / "tuned", *options, env=patient)
    assert_finds(Detector(tmp_path / "tuned").detect(drawn(STOP).pixels), drawn(STOP).signs)


def test_an_ultralytics_checkpoint_gives_all_but_its_class_layers(tmp_path):
    theirs, ours = build_finder("yolov5n", 80), build_finder("yolov5n", 3)
    torch.save({"model": theirs, "train_args": {}}, tmp_path / "best.pt")
    start_from(ours, tmp_path / "best.pt", "finder")
    assert ours.model[20].cv3.conv.weight.equal(theirs.model[20].cv3.conv.weight)
    with pytest.raises(ModelError, match="does not fit"):
        start_from(build_finder("yolov8n", 3), tmp_path / "best.pt", "finder")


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
    ("files", "cause"),
    [
        (["out"], "is a file"),
        (["out/model.json"], "holds a model already"),
        (["out/reader.safetensors"], "holds a model already"),
        (["out/model.json", "out/checkpoints/run.json"], "holds a model already"),
        (["out/checkpoints/epoch-3.pt"], "not written by SignSight"),
    ],
)
def test_training_replaces_nothing_that_it_did_not_write(dataset, tmp_path, files, cause):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(SettingError, match=cause):
        train([dataset], tmp_path / "out", FINE_TUNING)
    assert {p.read_text() for p in tmp_path.rglob("*") if p.is_file()} == {'{"mine": true}'}


def test_training_enters_no_dataset(dataset):
    with pytest.raises(SettingError, match="inside a dataset"):
        train([dataset], dataset / "inside", FINE_TUNING)
