"""Stock detectors, from JPEG bytes to boxes. Their weights are untrained, which costs no speed."""

import logging
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np

from signsight_bench.processes import run_in_subprocess
from signsight_client.drawn.drive import draw_frame
from signsight_core import VERSION
from signsight_core.detection import Floats, Pixels
from signsight_core.files import cache_folder
from signsight_core.media.pictures import decode_picture, encode_jpeg
from signsight_core.media.resampling import PADDING_GREY, resize
from signsight_models import telemetry

log = logging.getLogger(__name__)

ARCHITECTURES = {"YOLOv5n": "yolov5n", "YOLO26n": "yolo26n"}
SIDES = (640, 1280)
_CPU_ENGINES = (
    *(("openvino", precision) for precision in ("int8", "bf16", "float")),
    *(("onnxruntime", precision) for precision in ("int8", "float")),
)
_STRIDE = 32


@dataclass(frozen=True)
class Peer:
    name: str
    side: int

    @property
    def folder(self) -> Path:
        releases = f"{VERSION}-{ultralytics_version()}"
        return cache_folder() / "peers" / f"{ARCHITECTURES[self.name]}-{self.side}-{releases}"

    def canvas(self, jpeg: bytes) -> Pixels:
        """A batch of one 16:9 frame, with the least padding, decoded no larger than needed."""
        import simplejpeg

        width, height = self.side, self.side * 9 // 16
        picture = simplejpeg.decode_jpeg(jpeg, min_width=width, min_height=height)
        canvas = np.empty((1, height + -height % _STRIDE, width, 3), np.uint8)
        resize(picture, width, height, into=canvas[0, :height])
        canvas[0, height:] = PADDING_GREY
        return canvas

    def load(self, runtime: str, precision: str) -> Callable[[bytes], Floats]:
        """On one thread, since a process for each core is the quickest way to run it."""
        telemetry.opt_out()
        import cv2

        cv2.setNumThreads(1)
        path = self.folder / ("int8.onnx" if precision == "int8" else "float.onnx")
        if runtime == "onnxruntime":
            from signsight_models.cpu.onnxruntime_runner import OnnxRuntimeNetwork

            network = OnnxRuntimeNetwork(path)
            return lambda jpeg: network(self.canvas(jpeg))
        import openvino

        settings = {
            "INFERENCE_NUM_THREADS": 1,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        }
        request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
        shared = {"share_inputs": True, "share_outputs": True}
        return lambda jpeg: request.infer([self.canvas(jpeg)], **shared)[0]


def cpu_engines() -> list[tuple[str, str]]:
    """Runtimes and precisions. Asked for BF16 on a CPU without it, OpenVINO would run float."""
    telemetry.opt_out()
    import openvino

    has_bf16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return [engine for engine in _CPU_ENGINES if has_bf16 or "bf16" not in engine]


def ultralytics_version() -> str | None:
    names = ("ultralytics-opencv-headless", "ultralytics")
    return next((d.version for name in names for d in metadata.distributions(name=name)), None)


def export_missing(peers: Sequence[Peer]) -> None:
    if missing := [peer for peer in peers if not peer.folder.exists()]:
        log.info("Exporting the peers, once, to %s", missing[0].folder.parent)
        run_in_subprocess(partial(_export, missing))  # Ultralytics changes the threading


def _export(peers: Sequence[Peer]) -> None:
    telemetry.opt_out()
    from signsight_training.export.stock import export_untrained

    jpeg = encode_jpeg(draw_frame(0).pixels)
    for peer in peers:
        peer.folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=peer.folder.parent) as staging:
            (made := Path(staging, "peer")).mkdir()
            export_untrained(ARCHITECTURES[peer.name], made, [peer.canvas(jpeg)])
            if not peer.folder.exists():  # another run may have been quicker
                made.rename(peer.folder)


def time_ultralytics_predict(
    frames: Sequence[bytes], device: str, seconds: float, name: str = "YOLO26n", side: int = 1280
) -> dict[str, float]:
    """Batched `predict`, from JPEG bytes. Give it a process of its own."""
    telemetry.opt_out()
    from ultralytics import YOLO

    model, supply = YOLO(f"{ARCHITECTURES[name]}.yaml"), cycle(frames)
    batch, precision = (1, {}) if device == "cpu" else (32, {"quantize": 16})

    def predict() -> None:
        pictures = [decode_picture(frame) for frame in islice(supply, batch)]
        model.predict(pictures, imgsz=side, device=device, verbose=False, **precision)

    predict()
    took = time_calls(predict, seconds)
    return {"batch": batch, "frames_per_second": batch * len(took) / sum(took)}


def time_calls(call: Callable[[], object], seconds: float) -> list[float]:
    """The seconds that each took, one straight after another."""
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < seconds:
        call()
        marks.append(time.perf_counter())
    return [end - start for start, end in pairwise(marks)]
