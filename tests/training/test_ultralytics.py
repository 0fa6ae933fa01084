"""Files that Ultralytics itself writes, served and held against its own predictions."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from signsight import Client, Detector
from signsight_bench.server_process import SERVE, server_process
from signsight_core.errors import ModelError, SettingError
from signsight_core.media.resampling import resize
from signsight_models.manifest import DEFAULT_MODEL, Manifest
from signsight_models.network_check import check_networks
from signsight_training.datasets.corpus import Picture
from signsight_training.export import from_ultralytics, wrapping
from signsight_training.export.from_ultralytics import export_ultralytics
from signsight_training.export.samples import drawn_frames
from signsight_training.networks.weights import build_network, read_weights
from tests.helpers import STOP, drawn, encoded, signsight

NAMES = {0: "Halt", 1: "größer, 3 t", 2: "all"}
FRAMES = drawn_frames(4)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Converting a tensor")


def yolo(*arguments):
    from ultralytics import YOLO  # only after our packages have switched its analytics off

    return YOLO(*arguments)


def saved(network, names, path, side):
    network.names = names
    model = yolo("yolov8n.yaml")
    model.model, model.ckpt = network, {"train_args": {"imgsz": side, "task": "detect"}}
    model.save(path)
    return path


def untrained(family, path, height=160):
    """Random weights, with statistics that make every score depend on the picture."""
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    network = DetectionModel(f"{family}.yaml", nc=len(NAMES), verbose=False)
    for name, layer in network.named_modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum, layer.weight.data[:] = 1, 0.3
        elif name.endswith(".2") and "cv3" in name and isinstance(layer, torch.nn.Conv2d):
            layer.bias.data[:] = -2
    frames = np.stack([resize(frame, 160, height) for frame in FRAMES])
    with torch.no_grad():
        network.train()(torch.from_numpy(frames).permute(0, 3, 1, 2) / 255)
    return saved(network.eval(), NAMES, path, 160)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The default finder is an Ultralytics network that really finds signs."""
    network = build_network(Manifest.load(DEFAULT_MODEL), "finder")
    network.load_state_dict(read_weights(DEFAULT_MODEL, "finder"))
    return saved(network.eval(), {0: "Schild"}, tmp_path_factory.mktemp("own") / "best.pt", 640)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("yolov5n", None),
        ("yolov8n", {"opset": 12, "imgsz": (96, 160), "batch": 2}),
        ("yolo11n", {"nms": True, "conf": 0.01}),
        ("yolo26n", {"nms": False}),
        ("yolo26n", {"nms": False, "dynamic": True}),
    ],
    ids=["v5u pt", "v8 oblong", "11 with nms", "26 end to end", "26 dynamic"],
)
def test_each_family_answers_as_ultralytics_does(tmp_path, family, options):
    height = 96 if options and "imgsz" in options else 160
    file = untrained(family, tmp_path / "own.pt", height)
    if options:
        file = type(file)(yolo(file).export(format="onnx", simplify=False, **options))
    export_ultralytics(file, tmp_path / "model", [])
    detector = Detector(tmp_path / "model", device="cpu")
    assert detector.manifest.labels == ("Halt", "größer 3 t", "all_")
    check_networks(tmp_path / "model", detector.manifest, "float")
    with pytest.raises(ModelError, match=r"lists 2 labels, but .* was trained on 3"):
        check_networks(tmp_path / "model", replace(detector.manifest, labels=("a", "b")), "float")

    # It fills the graph's input, so that neither side pads it.
    options = options or {}
    picture = resize(FRAMES[0], 160, height)
    batch = [picture[..., ::-1]] * options.get("batch", 1)
    best = yolo(file).predict(batch, conf=0.01, imgsz=160, device="cpu")[0].boxes
    assert best.conf[0] < 1, "saturated scores tie, and then either box may come first"
    found = detector.detect(picture, min_score=0)[0]
    assert found.label == detector.manifest.labels[int(best.cls[0])]
    assert found.score == pytest.approx(float(best.conf[0]), abs=0.002)
    assert found.box == pytest.approx(best.xyxy[0].tolist(), abs=0.5)


def assert_boxes_the_stop_sign(detections, left=0):
    stop = max(drawn(STOP).signs, key=lambda sign: sign.box[2] - sign.box[0])
    expected = pytest.approx(np.subtract(stop.box, (left, 0, left, 0)).tolist(), abs=10)
    assert [found.label for found in detections if list(found.box) == expected] == ["Schild"]


def test_a_pt_file_is_exported_with_int8_and_served(trained, tmp_path):
    (tmp_path / "frames").mkdir()
    for number in range(0, 300, 10):
        (tmp_path / f"frames/{number}.jpg").write_bytes(encoded(drawn(number).pixels))
    out = tmp_path / "model"
    done = signsight("export", trained, "--out", out, "--data", tmp_path / "frames")
    assert "The int8 export agrees with its source" in done.stderr and not done.stdout
    assert list(trained.parent.iterdir()) == [trained]
    with server_process([*SERVE, f"--model={out}"]) as server, Client(server.address) as client:
        assert client.describe().labels == ("Schild",)
        assert_boxes_the_stop_sign(client.detect(drawn(STOP).pixels))
    with pytest.raises(SettingError, match="holds a model already"):
        export_ultralytics(trained, out, [])


@pytest.fixture(scope="module")
def static(trained, tmp_path_factory):
    copy = tmp_path_factory.mktemp("static") / "best.pt"
    copy.write_bytes(trained.read_bytes())
    return type(copy)(yolo(copy).export(format="onnx", simplify=False, imgsz=(352, 608)))


def test_a_static_graph_serves_frames_of_any_shape(static, tmp_path):
    export_ultralytics(static, tmp_path, [])
    for settings in ({}, {"detail": "high"}, {"runtime": "onnxruntime"}):
        detector = Detector(tmp_path, device="cpu", **settings)
        assert_boxes_the_stop_sign(detector.detect(drawn(STOP).pixels))
        assert_boxes_the_stop_sign(detector.detect(drawn(STOP).pixels[:, 700:].copy()), left=700)


def test_an_export_that_disagrees_is_refused(static, tmp_path, monkeypatch):
    cut = wrapping._up_to_predictions
    monkeypatch.setattr(wrapping, "_up_to_predictions", lambda model: (cut(model)[0], True))
    with pytest.raises(ModelError, match="does not find what Ultralytics finds"):
        export_ultralytics(static, tmp_path / "model", [])
    assert not (tmp_path / "model").exists()


def test_int8_that_disagrees_gives_way_to_float(static, tmp_path, monkeypatch):
    quantise = from_ultralytics.quantise
    monkeypatch.setattr(from_ultralytics, "_FEWEST_FOR_INT8", 1)
    monkeypatch.setattr(
        from_ultralytics, "quantise", lambda a, b, batches: quantise(a, b, [batches[0] // 128])
    )
    (tmp_path / "a.jpg").write_bytes(encoded(drawn(STOP).pixels))
    export_ultralytics(static, tmp_path, [Picture(tmp_path / "a.jpg", (), None, frozenset())] * 2)
    assert_boxes_the_stop_sign(Detector(tmp_path, device="cpu").detect(drawn(STOP).pixels))


def test_other_files_are_refused_by_their_cause(static, tmp_path):
    graph = onnx.load(static)
    onnx.helper.set_model_props(graph, {"task": "segment"})
    onnx.save(graph, tmp_path / "masks.onnx")
    onnx.helper.set_model_props(graph, {})
    onnx.save(graph, tmp_path / "bare.onnx")
    (tmp_path / "cut.onnx").write_bytes(static.read_bytes()[:5000])
    (tmp_path / "text.pt").write_text("not a model")
    causes = {"masks.onnx": "its task is segment", "bare.onnx": "it lacks the task, names"}
    for name, cause in (causes | dict.fromkeys(["cut.onnx", "text.pt"], ".*cannot open")).items():
        with pytest.raises(ModelError, match=f"{name}: {cause}"):
            export_ultralytics(tmp_path / name, tmp_path / "model", [])
    assert "--out DIR" in signsight("export", static, status=2).stderr
