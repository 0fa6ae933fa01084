"""Stock detectors, from JPEG bytes to boxes. Their weights are untrained, which costs no speed."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from signsight_bench.measure.processes import run_in_subprocess
from signsight_bench.measure.timing import repeat, timed
from signsight_bench.report import Case, Figures
from signsight_client.drawn.drive import draw_frame
from signsight_core import VERSION
from signsight_core.detection import Floats, Pixels
from signsight_core.files import cache_folder
from signsight_core.media.pictures import decode_picture, encode_jpeg
from signsight_core.media.resampling import PADDING_GREY, resize
from signsight_models import libraries

log = logging.getLogger(__name__)

ARCHITECTURES = {"YOLOv5n": "yolov5n", "YOLO26n": "yolo26n"}
SIDES = (640, 1280)
_CPU_ENGINES = (
    *(("openvino", precision) for precision in ("int8", "bf16", "float")),
    *(("onnxruntime", precision) for precision in ("int8", "float")),
)
_STRIDE = 32
GPU_BATCH = 32


@dataclass(frozen=True)
class Peer:
    name: str
    side: int

    @property
    def folder(self) -> Path:
        names = ("ultralytics-opencv-headless", "ultralytics")
        found = (each.version for name in names for each in metadata.distributions(name=name))
        releases = f"{VERSION}-{next(found, None)}"
        return cache_folder() / "peers" / f"{ARCHITECTURES[self.name]}-{self.side}-{releases}"

    def case(self, device: str, runtime: str, precision: str, size: str) -> Case:
        return Case("peer", device, runtime, precision, size, peer=self.name, peer_side=self.side)

    def canvas(self, jpeg: bytes) -> Pixels:
        """A batch of one 16:9 frame, with the least padding, decoded no larger than needed."""
        width, height = self.side, self.side * 9 // 16
        picture = simplejpeg.decode_jpeg(jpeg, min_width=width, min_height=height)
        canvas = np.empty((1, height + -height % _STRIDE, width, 3), np.uint8)
        resize(picture, width, height, into=canvas[0, :height])
        canvas[0, height:] = PADDING_GREY
        return canvas

    def load(self, runtime: str, precision: str) -> Callable[[bytes], Floats]:
        """On one thread, since a process for each core is the quickest way to run it."""
        libraries.configure()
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
    libraries.configure()
    import openvino

    has_bf16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return [engine for engine in _CPU_ENGINES if has_bf16 or "bf16" not in engine]


def export_missing(peers: Sequence[Peer]) -> None:
    if missing := [peer for peer in peers if not peer.folder.exists()]:
        log.info("Exporting the peers, once, to %s", missing[0].folder.parent)
        run_in_subprocess(partial(_export, missing))  # Ultralytics changes the threading


def _export(peers: Sequence[Peer]) -> None:
    libraries.configure()
    from signsight_training.export.stock import export_untrained

    jpeg = encode_jpeg(draw_frame(0).pixels)
    for peer in peers:
        peer.folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=peer.folder.parent) as staging:
            (made := Path(staging, "peer")).mkdir()
            export_untrained(ARCHITECTURES[peer.name], made, [peer.canvas(jpeg)])
            if not peer.folder.exists():  # another run may have been quicker
                made.rename(peer.folder)


def time_predict(peer: Peer, card: str, frames: Sequence[bytes], seconds: float) -> Figures:
    """Ultralytics' own batched `predict` in FP16, from JPEG bytes. Give it a process of its own."""
    libraries.configure()
    from ultralytics import YOLO

    model, supply = YOLO(f"{ARCHITECTURES[peer.name]}.yaml"), cycle(frames)

    def predict() -> None:
        pictures = [decode_picture(frame) for frame in islice(supply, GPU_BATCH)]
        model.predict(pictures, imgsz=peer.side, device=card, verbose=False, quantize=16)

    predict()
    took = repeat(partial(timed, predict), seconds)
    return Figures(frames_per_second=GPU_BATCH * len(took) / sum(took))
