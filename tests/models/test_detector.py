import json
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from signsight import Detection, Detector, FrameError
from signsight_client.drawn.signs import sign_face
from signsight_core.errors import ModelError, SettingError
from signsight_core.media.pictures import decode_picture
from signsight_core.selection import MAIN_SIGNS, Selection
from signsight_models.cpu.openvino_runner import OpenVinoNetwork
from signsight_models.manifest import DEFAULT_MODEL
from tests.helpers import (
    LIMIT_50,
    STOP,
    YIELD_OVER_30,
    assert_finds,
    drawn,
    encoded,
    signsight,
    users_environment,
)


def alone(label, side, width=640, height=480):
    face = sign_face(label).resize((side, side))
    x, y = (width - side) // 2, (height - side) // 2
    backdrop = Image.new("RGB", (width, height), (110, 140, 120))
    backdrop.paste(face, (x, y), face)
    return np.asarray(backdrop), [Detection(label, 1, (x, y, x + side, y + side))]


@pytest.mark.parametrize("number", [LIMIT_50, 70, 120, 165, YIELD_OVER_30, 240, STOP])
def test_reads_the_drawn_drive(detector, number):
    assert_finds(detector.detect(drawn(number).pixels), drawn(number).signs)


@pytest.mark.parametrize(
    "size", [(320, 180), (641, 479), (900, 900), (720, 1280), (2560, 720), (3840, 2160)]
)
def test_boxes_are_in_source_pixels_for_any_shape(detector, size):
    frame = drawn(YIELD_OVER_30 + 5, *size)
    assert_finds(detector.detect(frame.pixels), frame.signs, smallest=size[0] / 25)


@pytest.mark.parametrize("side", [20, 60, 120, 180, 260, 400])
def test_one_box_for_a_sign_near_or_far(detector, side):
    pixels, signs = alone("speed_limit_80", side)
    found = detector.detect(pixels, signs="all")
    assert_finds(found, signs, smallest=0)
    assert len(found) == 1


@pytest.mark.parametrize("limit", [40, 90, 110, 130])
def test_other_limits_are_not_taken_for_one_of_the_sixteen(detector, limit):
    pixels, signs = alone(f"speed_limit_{limit}", 48)
    assert detector.detect(pixels, signs=MAIN_SIGNS) == []
    assert_finds(detector.detect(pixels), signs)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (360, 640)])
def test_a_blank_frame_has_no_signs(detector, shape):
    assert detector.detect(np.zeros((*shape, 3), np.uint8)) == []


def test_high_detail_finds_what_normal_is_too_coarse_for(detector):
    pixels, signs = alone("stop", 18, 3840, 2160)
    assert detector.detect(pixels) == []
    assert_finds(Detector(detail="high").detect(pixels), signs, smallest=0)


def test_a_batch_gives_what_single_calls_give_and_a_bad_picture_fails_alone(detector, tmp_path):
    good = [
        drawn(STOP).pixels,
        encoded(drawn(LIMIT_50, 600, 800).pixels),
        drawn(70).pixels[:, ::-1],
    ]
    missing = tmp_path / "gone.jpg"
    results = detector.detect_batch([*good, b"junk", missing] * 4)
    assert len(results) == 20
    assert results[15:18] == [detector.detect(picture) for picture in good]
    assert "not a picture" in str(results[18])
    assert str(results[19]) == f"{missing}: cannot be read: No such file or directory"
    assert detector.detect_batch([]) == []
    with pytest.raises(FrameError, match="not a picture"):
        detector.detect(b"junk")


def test_frames_that_are_inferred_together_get_their_own_signs(detector):
    frames = [drawn(STOP).pixels, drawn(LIMIT_50, 600, 800).pixels, drawn(YIELD_OVER_30).pixels]
    selections = [Selection.of(detector.manifest)] * 4
    bad, *together = detector.infer([b"junk", *frames], selections).outcomes
    assert isinstance(bad, FrameError)
    assert all(found.detections for found in together)
    assert [found.detections for found in together] == [detector.detect(f) for f in frames]


def test_a_crop_is_read_the_same_alone_or_in_a_group():
    reader = OpenVinoNetwork(DEFAULT_MODEL / "reader.int8.onnx", batch=3)
    crops = np.random.default_rng(0).integers(0, 256, (7, 48, 48, 3), np.uint8)
    alone = np.concatenate([reader(crop[None]) for crop in crops])
    assert len(np.unique(alone, axis=0)) == len(crops)
    assert reader(crops) == pytest.approx(alone, rel=1e-4)


def test_selection_and_crops(detector):
    pixels = drawn(YIELD_OVER_30).pixels
    (found,) = detector.detect(pixels, signs=["yield"], crops=True)
    assert replace(found, crop=None) in detector.detect(pixels)
    assert decode_picture(found.crop).shape[1] == pytest.approx(
        (found.box[2] - found.box[0]) * 1.3, abs=2
    )
    assert detector.detect(pixels, min_score=1) == []
    with pytest.raises(SettingError, match="no sign named 'stopp'"):
        detector.detect(pixels, signs="stop,stopp")
    with pytest.raises(SettingError, match="from 0 to 1"):
        detector.detect(pixels, min_score=float("nan"))


@pytest.mark.parametrize(
    ("runtime", "precision"),
    [("openvino", "float"), ("onnxruntime", "float"), ("onnxruntime", "int8")],
)
def test_every_runtime_reads_the_same_signs(runtime, precision):
    frames = [drawn(YIELD_OVER_30), drawn(STOP), drawn(LIMIT_50, 800, 800)]
    other = Detector(device="cpu", runtime=runtime, precision=precision)
    for frame, found in zip(frames, other.detect_batch([f.pixels for f in frames]), strict=True):
        assert_finds(found, frame.signs)


def test_results_do_not_depend_on_which_shapes_came_before():
    frames = [drawn(YIELD_OVER_30, *size).pixels for size in ((1280, 720), (900, 900), (800, 600))]
    forwards = Detector(device="cpu").detect_batch(frames)
    assert forwards == Detector(device="cpu").detect_batch(frames[::-1])[::-1]
    assert all(forwards)


def test_threads_that_start_together_do_not_deadlock():
    script = """
import numpy, threading, signsight
detector, blank = signsight.Detector(device="cpu"), numpy.zeros((90, 160, 3), "uint8")
threads = [threading.Thread(target=detector.detect, args=[blank]) for _ in range(6)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=90).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it preloads a library as Linux does")
def test_it_runs_under_another_allocator(tmp_path):
    (allocator,) = Path(find_spec("openvino").origin).parent.glob("libs/libtbbmalloc_proxy.so*")
    (tmp_path / "stop.jpg").write_bytes(encoded(drawn(STOP).pixels))
    environment = users_environment() | {
        "LD_PRELOAD": f"{allocator.with_name('libtbbmalloc.so.2')} {allocator}"
    }
    done = signsight("detect", "--device=cpu", "--jsonl=-", tmp_path / "stop.jpg", env=environment)
    assert [found["label"] for found in json.loads(done.stdout)["detections"]] == ["stop"]
    assert "LD_PRELOAD" not in done.stderr  # the loader only warns of one that it cannot load


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.json", None, "not a model folder"),
        ("model.json", "[]", "not a model description"),
        ("model.json", json.dumps({"format_version": 99}), "version 99 needs a newer"),
        ("reader.int8.onnx", None, "reader.int8.onnx is missing"),
        ("finder.int8.onnx", "junk", "finder.int8.onnx is not a readable"),
    ],
)
def test_a_broken_model_folder_is_named(tmp_path, name, content, cause):
    folder = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)
    with pytest.raises(ModelError, match=cause):
        Detector(folder, device="cpu")


def test_the_default_model_is_under_ten_megabytes():
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.iterdir()) < 10_000_000
