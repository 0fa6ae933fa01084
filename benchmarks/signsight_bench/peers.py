"""Times a stock detector in a bare loop with no server: a process a core, its fastest precision.

Its weights are untrained, which does not change its speed.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import cycle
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
    started, done = time.perf_counter(), 0
    for frame in cycle(frames):
        request.infer([_canvas(frame)], share_inputs=True)
        done += 1
        if time.perf_counter() - started > seconds:
            break
    return done / (time.perf_counter() - started)
