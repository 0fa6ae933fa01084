"""Times stock detectors with no server. Their weights are untrained, which costs no speed."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from signsight_models import telemetry
from signsight_models.canvas import Placement, Size
from signsight_models.cores import usable_cores
from signsight_models.cpu_backend import draw_canvases
from signsight_models.decoding import decode_picture
from signsight_models.detection import Pixels
from signsight_models.errors import needs_extra

PEER = "YOLO26n at 1280 px on OpenVINO"
_PLACEMENT = Placement(canvas=Size(1280, 736), scaled=Size(1280, 720))
_PRECISIONS = {"f32": "float.onnx", "bf16": "float.onnx", "int8": "int8.onnx"}


@dataclass(frozen=True)
class PeerSpeed:
    name: str
    frames_per_second: dict[str, float]
    """By precision."""


def time_peer(frames: Sequence[bytes], seconds: float) -> PeerSpeed:
    """A bare loop on each core, from JPEG bytes to boxes, in each precision."""
    spawn, cores = multiprocessing.get_context("spawn"), usable_cores()
    with tempfile.TemporaryDirectory() as folder:
        # Importing Ultralytics changes this process's threading, so it gets another.
        with ProcessPoolExecutor(1, spawn) as pool:
            pool.submit(_export, Path(folder), frames[:4]).result()
        speeds = {}
        with ProcessPoolExecutor(cores, spawn) as pool, spawn.Manager() as manager:
            together = manager.Barrier(cores).wait
            for precision, name in _PRECISIONS.items():
                job = Path(folder, name), precision, frames, seconds, together
                loops = [pool.submit(_loop, *job) for _ in range(cores)]
                speeds[precision] = sum(loop.result() for loop in loops)
    return PeerSpeed(PEER, speeds)


def time_ultralytics_predict(
    frames: Sequence[bytes], device: str, seconds: float
) -> dict[str, float]:
    """Batched `predict` with YOLO26n at 1280 px, from JPEG bytes. Give it a process of its own."""
    telemetry.opt_out()
    from ultralytics import YOLO

    model, supply = YOLO("yolo26n.yaml"), cycle(frames)
    batch, precision = (1, {}) if device == "cpu" else (32, {"half": True})

    def predict() -> None:
        pictures = [decode_picture(frame) for frame in islice(supply, batch)]
        model.predict(pictures, imgsz=1280, device=device, verbose=False, **precision)

    predict()
    return {"batch": batch, "frames_per_second": batch * _calls_a_second(predict, seconds)}


def _calls_a_second(call: Callable[[], object], seconds: float) -> float:
    started, calls = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        call()
        calls += 1
    return calls / (time.perf_counter() - started)


def _canvas(jpeg: bytes) -> Pixels:
    return draw_canvases([decode_picture(jpeg)], [_PLACEMENT])


def _export(folder: Path, frames: Sequence[bytes]) -> None:
    with needs_extra("train"):
        from signsight_training.export.stock import export_untrained

    export_untrained("yolo26n", folder, [_canvas(frame) for frame in frames])


def _loop(
    model: Path,
    precision: str,
    frames: Sequence[bytes],
    seconds: float,
    start: Callable[[], object],
) -> float:
    telemetry.opt_out()
    import cv2
    import openvino

    cv2.setNumThreads(1)
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_PRECISION_HINT": "f32" if precision == "int8" else precision,
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    request.infer([_canvas(frames[0])])
    start()
    supply = cycle(frames)
    return _calls_a_second(
        lambda: request.infer([_canvas(next(supply))], share_inputs=True), seconds
    )
