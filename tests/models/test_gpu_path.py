"""The real device code, on PyTorch's CPU device and ONNX Runtime's CPU provider."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import onnx
import pytest
import torch
from av.video.reformatter import ColorRange, Colorspace
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from signsight import Detector, FrameError
from signsight_bench.measure.footage import awkward_frames, damaged_scans
from signsight_core.detection import Size
from signsight_core.errors import ModelError, SettingError
from signsight_core.media.pictures import decode_picture
from signsight_core.media.resampling import cut_crop, halvings, resize, samples_for
from signsight_core.media.video_format import Orientation, VideoFormat
from signsight_core.media.video_frames import upright
from signsight_core.selection import Selection
from signsight_models.agreement import compare
from signsight_models.cascade import Cascade
from signsight_models.engine import Engine, choose_engine
from signsight_models.gpu.assembly import load_device_backend
from signsight_models.gpu.frames import ROW_LENGTH, DeviceFrame, upload
from signsight_models.gpu.half_precision import with_half_precision
from signsight_models.gpu.jpeg_vetting import suits_nvjpeg
from signsight_models.gpu.passes import Finding, Measuring
from signsight_models.gpu.pictures import load_frames
from signsight_models.gpu.probe import DeviceError, library_problem
from signsight_models.gpu.resampling import crop_cuts, resample
from signsight_models.gpu.shapes import input_shapes
from signsight_models.gpu.tensorrt_engines import Profile, cache_path
from signsight_models.gpu.torch_runner import TorchRunner
from signsight_models.gpu.video import in_place
from signsight_models.manifest import DEFAULT_MODEL, Manifest
from tests.helpers import (
    LIMIT_50,
    STOP,
    YIELD_OVER_30,
    drawn,
    encoded,
    signsight,
    users_environment,
)

CPU = torch.device("cpu")
NOISE = np.random.default_rng(0).integers(0, 256, (2, 90, 120, 3), np.uint8)
MANIFEST = Manifest.load(DEFAULT_MODEL)
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def reference():
    return Detector(device="cpu", precision="float")


@pytest.fixture(scope="module")
def on_torch():
    return Detector(device="cpu", runtime="torch")


def resampled(frames, cuts, height, width):
    out = torch.empty((len(cuts), height, width, 3), dtype=torch.uint8)
    resample(torch.tensor([frame.row for frame in frames], dtype=torch.float64), cuts, out)
    return out.numpy().astype(int)


def whole(frame, size, samples=1):
    cut = torch.tensor([[0, 0, 0, *frame.size, *size, samples]], dtype=torch.float64)
    return resampled([frame], cut, size[1], size[0])[0]


@settings(max_examples=20)
@given(st.floats(-20, 110), st.floats(-20, 80), st.floats(2, 200), st.floats(2, 200))
def test_crops_match_the_cpus_even_past_the_edge(x, y, width, height):
    boxes = [(x, y, x + width, y + height), (x, y, x + 30, y + 20)]
    cuts = crop_cuts(torch.tensor([1, 0]), torch.tensor(boxes, dtype=torch.float64), 16)
    assert cuts[:, -1].tolist() == [samples_for(box, 16) for box in boxes]
    crops = resampled([upload(picture, CPU) for picture in NOISE], cuts, 16, 16)
    for crop, picture, box in zip(crops, NOISE[::-1], boxes, strict=True):
        assert np.abs(crop - cut_crop(picture, box, 16)).max() <= 8


@pytest.mark.parametrize("size", [(240, 180), (120, 90), (77, 58), (60, 45), (30, 22), (20, 15)])
def test_resizing_matches_the_cpus(size):
    samples = 2 ** len(list(halvings(Size(120, 90), Size(*size))))
    # The CPU rounds to whole pixels as it halves, so past one halving only smooth pictures match.
    picture = NOISE[1] if samples == 1 else cv2.GaussianBlur(NOISE[1], (0, 0), 3)
    assert np.abs(whole(upload(picture, CPU), size, samples) - resize(picture, *size)).max() <= 2


def test_fine_detail_is_averaged_away_and_does_not_alias():
    assert whole(upload(NOISE[0], CPU), (20, 15), 4).std() <= resize(NOISE[0], 20, 15).std()


@pytest.mark.parametrize("layout", ["nv12", "p010le", "yuv444p", "yuv444p16le"])
@pytest.mark.parametrize(
    ("orientation", "colours", "levels"),
    [
        (Orientation(), Colorspace.ITU709, ColorRange.MPEG),
        (Orientation(90), Colorspace.ITU601, ColorRange.MPEG),
        (Orientation(180, 1.5), Colorspace.ITU709, ColorRange.JPEG),
        (Orientation(-90, 0.75), Colorspace.ITU601, ColorRange.JPEG),
    ],
)
def test_frames_in_nvdecs_layouts_come_out_as_on_the_cpu(layout, orientation, colours, levels):
    scene = av.VideoFrame.from_ndarray(resize(NOISE[0][:3, :4], 120, 90), "rgb24")
    frame = scene.reformat(format=layout, dst_colorspace=colours, dst_color_range=levels)
    frame.colorspace = colours
    expected = upright(frame.reformat(format="yuv444p"), orientation)  # its 4:2:0 path rounds down
    described = in_place(frame, VideoFormat("h264", orientation=orientation))
    assert described.shape == expected.shape
    assert np.abs(whole(described, described.size) - expected).mean() < 2


def test_the_kernel_compiles_for_a_real_card():
    """In a process of its own, since interpreting a kernel patches Triton."""
    script = """
import triton
from triton.backends.compiler import GPUTarget
from signsight_models.gpu.resampling import CONSTANTS, KERNEL
constants = CONSTANTS | {"BLOCK": 256}
types = dict(zip(KERNEL.arg_names, ["*fp64", "*fp64", "*u8", "i32", "i32", *["constexpr"] * 4]))
source = triton.compiler.ASTSource(KERNEL, types, constants)
assert triton.compile(source, target=GPUTarget("cuda", 75, 32)).asm["cubin"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_what_a_graph_records_never_needs_the_host(monkeypatch):
    """Reading a value, or making a tensor from one, would fail only on a card."""
    monkeypatch.setattr("signsight_models.gpu.passes.resample", lambda *_: None)
    finder, reader = (
        TorchRunner(with_half_precision(onnx.load(DEFAULT_MODEL / f"{name}.float.onnx")), CPU)
        for name in MANIFEST.networks
    )
    finding = Finding(finder, (reader, MANIFEST.reader), (1, 384, 640, 3), CPU)
    measuring, table = Measuring(finding.canvases), torch.ones(1, ROW_LENGTH + 9).double()
    table[0, ROW_LENGTH] = 0
    called = set()

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, operator, _types, arguments=(), options=None):
            called.add(operator.overloadpacket.__name__)
            return operator(*arguments, **(options or {}))

    with Watching():
        finding(table), measuring(table[:, :2])
    assert {"convolution", "topk", "gather"} <= called
    assert not called & {"_local_scalar_dense", "lift_fresh", "nonzero", "masked_select"}


def test_a_crowded_batch_loses_no_sign_and_a_full_frame_says_so(reference, on_torch):
    sign = max(drawn(STOP).signs, key=lambda sign: sign.box[2] - sign.box[0])
    face = cut_crop(drawn(STOP).pixels, sign.box, 40)

    def showing(count):
        picture = np.full((720, 1280, 3), 120, np.uint8)
        for row, column in (divmod(number, 16) for number in range(count)):
            picture[20 + 80 * row :, 20 + 80 * column :][:40, :40] = face
        return picture

    frames, selections = [showing(40), showing(20), showing(1)], [Selection.of(MANIFEST)] * 3
    for detector in (reference, on_torch):
        outcomes = detector.infer(frames, selections).outcomes
        assert [len(outcome.detections) for outcome in outcomes] == [32, 20, 1]
        assert [outcome.truncated for outcome in outcomes] == [True, False, False]


def test_nvjpeg_gets_only_whole_files_that_bring_their_own_tables():
    jpeg = encoded(NOISE[0])
    assert not suits_nvjpeg(encoded(NOISE[0], progressive=True))
    sound = [jpeg, encoded(NOISE[0], comment=b"x" * 5000)]
    assert all(map(suits_nvjpeg, [*sound, encoded(NOISE[0][..., 0])]))
    for marker, count in ((b"\xff\xdb", 1), (b"\xff\xdb", 2), (b"\xff\xc4", 4)):
        assert not suits_nvjpeg(jpeg.replace(marker, b"\xff\xfe", count))
    assert not any(suits_nvjpeg(jpeg[:end] + b"\xff\xd9") for end in range(600))
    assert not suits_nvjpeg(jpeg[:-100])


def test_a_damaged_scan_is_refused_unless_jpeg_is_trusted(on_torch):
    jpeg = encoded(drawn(STOP).pixels)
    sound, *damaged = on_torch.detect_batch([jpeg, *damaged_scans(jpeg)])
    assert sound and all("damaged" in str(outcome) for outcome in damaged)
    (frame,) = load_frames(damaged_scans(jpeg)[:1], CPU, None)
    assert isinstance(frame, DeviceFrame)


def test_mixed_sizes_rotation_and_bad_files_share_a_batch(reference, on_torch):
    frames = [*awkward_frames(encoded(drawn(YIELD_OVER_30).pixels)), drawn(STOP).pixels]
    frames += frames[::-1]
    selections = [Selection.of(MANIFEST, crops=True)] * len(frames)
    ours, theirs = (d.infer(frames, selections).outcomes for d in (on_torch, reference))
    assert sum(isinstance(outcome, FrameError) for outcome in ours) == 6
    for found, expected in zip(ours, theirs, strict=True):
        if isinstance(expected, FrameError):
            assert str(found) == str(expected)
        else:
            agreement = compare([found.detections], [expected.detections], MANIFEST.min_score)
            assert found.size == expected.size and agreement.matched == agreement.confident
    (found,), (expected,) = ours[13].detections, theirs[13].detections
    assert found.box == pytest.approx(expected.box, abs=0.3)
    assert decode_picture(found.crop).mean() == pytest.approx(
        decode_picture(expected.crop).mean(), abs=3
    )


@pytest.mark.parametrize(("runtime", "precision"), [("torch", "fp16"), ("onnxruntime", "fp16")])
def test_real_frames_give_the_cpus_signs(real_data, reference, runtime, precision):
    files = [path.read_bytes() for path in sorted(real_data("gtsdb-check").glob("*.jpg"))[:16]]
    engine = Engine("cpu", runtime, precision)
    backend = load_device_backend(DEFAULT_MODEL, MANIFEST, engine, MANIFEST.long_side)
    found = Cascade(MANIFEST, backend, MANIFEST.long_side).detect(backend.load(files))
    expected = reference.detect_batch(files, min_score=0, signs="all")
    agreement = compare(found, expected, MANIFEST.min_score)
    assert agreement.matched == agreement.confident > 20


def test_any_batch_from_any_thread_fits_the_prepared_shapes(reference, on_torch):
    pictures = [drawn(number).pixels for number in (LIMIT_50, YIELD_OVER_30, STOP)]
    expected = [[found.label for found in reference.detect(picture)] for picture in pictures]
    with ThreadPoolExecutor(3) as pool:
        batches = pool.map(on_torch.detect_batch, (pictures[n:] for n in range(3)))
        for first, batch in enumerate(batches):
            assert [[found.label for found in each] for each in batch] == expected[first:]


@pytest.mark.parametrize("name", MANIFEST.networks)
def test_convolutions_are_fp16_in_the_graph_and_boxes_are_not(name):
    model = with_half_precision(onnx.load(DEFAULT_MODEL / f"{name}.float.onnx"))
    onnx.checker.check_model(model, full_check=True)  # strict typing, as TensorRT's is
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    kinds = {(node.op_type, types.get(node.output[0])) for node in graph.node}
    assert {kind for operator, kind in kinds if operator == "Conv"} == {onnx.TensorProto.FLOAT16}
    assert not {(op, onnx.TensorProto.FLOAT16) for op in ("TopK", "Sub", "Softmax")} & kinds


def test_an_operator_that_the_torch_runner_lacks_is_named():
    model = onnx.load(DEFAULT_MODEL / "reader.float.onnx")
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Celu"
    with pytest.raises(ModelError, match="Celu"):
        TorchRunner(model, CPU).bind(torch.zeros((1, 48, 48, 3), dtype=torch.uint8))


def test_an_engines_profile_covers_every_shape_and_is_part_of_its_cache_key():
    profile = Profile.covering(input_shapes(MANIFEST, "finder", 640, 64))
    assert profile == ((1, 384, 384, 3), (64, 384, 640, 3), (64, 640, 640, 3))
    key = b"model", profile, "11.4", "H100"
    others = b"other", Profile.covering(input_shapes(MANIFEST, "finder", 1280, 64)), "11.5", "L4"
    paths = {cache_path(*key[:n], others[n], *key[n + 1 :]) for n in range(4)}
    assert len(paths | {cache_path(*key), cache_path(*key)}) == 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("gpu", None, None), "device must be"),
        (("cpu", "tensorrt", None), "cpu cannot run tensorrt"),
        (("cuda:all", None, None), "only `signsight serve`"),
        (("cuda:1", None, "int8"), "cuda:1 cannot run int8"),
    ],
)
def test_impossible_combinations_are_refused(arguments, cause):
    with pytest.raises(SettingError, match=cause):
        choose_engine(*arguments)


@pytest.mark.parametrize(
    "command",
    ["serve --device cuda", "serve --device tensorrt:all", "export . --format tensorrt"],
)
def test_a_gpu_that_is_not_there_stops_the_command(command):
    done = signsight(*command.split(), status=1, env=users_environment() | NO_GPU)
    assert "cannot be used" in done.stderr and "NVIDIA driver" in done.stderr
    assert "--device cpu" in done.stderr


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a CUDA that fails to start")
def test_when_a_gpu_fails_to_start_only_auto_moves_to_the_cpu(monkeypatch):
    assert "cannot use a GPU here" in library_problem("torch").cause
    # Past the probe, the real PyTorch then fails for want of a driver.
    monkeypatch.setattr("signsight_models.engine.cuda_problem", lambda *_: None)
    with pytest.raises(DeviceError, match="cuda:1 did not start"):
        Detector(device="cuda:1")
    engine = Detector().engine
    assert (engine.device, engine.precision) == ("cpu", "int8")
    assert engine.reason.startswith("cuda:0 did not start")


def test_doctor_says_why_auto_chose_the_cpu_and_finds_clashing_wheels(tmp_path):
    environment = users_environment() | NO_GPU
    printed = signsight("doctor", env=environment).stdout
    assert f"torch {torch.__version__.partition('+')[0]}" in printed and "Clash" not in printed
    assert "runs on cpu (openvino, int8), because" in printed and "NVIDIA driver" in printed

    (tmp_path / "opencv_python-4.0.dist-info").mkdir()
    (tmp_path / "opencv_python-4.0.dist-info/METADATA").write_text("Version: 4.0\n")
    printed = signsight("doctor", status=1, env=environment | {"PYTHONPATH": str(tmp_path)}).stdout
    assert "opencv-python and opencv-python-headless overwrite each other" in printed
