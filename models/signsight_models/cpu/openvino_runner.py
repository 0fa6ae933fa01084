"""OpenVINO on the CPU, in the calling thread."""

import io
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openvino

from signsight_core.detection import Floats, Pixels
from signsight_core.errors import ModelError

_Shape = tuple[int, ...]

_SETTINGS = {
    "INFERENCE_NUM_THREADS": 1,  # callers bring a thread for each core
    "ENABLE_CPU_PINNING": False,
    # Left alone it picks BF16, which rounds a coordinate of 600 by 2 px.
    "INFERENCE_PRECISION_HINT": "f32",
}
# The bindings set up statics on first use and let go of the GIL meanwhile, so two threads
# that get there together deadlock.
_FIRST_USE = threading.Lock()


@dataclass(frozen=True)
class _Prepared:
    request: openvino.InferRequest
    source: Pixels
    answer: Floats
    """These two are views of the request's own buffers."""


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.by_shape: dict[_Shape, _Prepared] = {}


class OpenVinoNetwork:
    def __init__(self, path: Path, batch: int = 1) -> None:
        """It always runs `batch` pictures at a time, as each shape needs its own weights."""
        self._core, self._batch = openvino.Core(), batch
        try:
            self._model = self._core.read_model(path.read_bytes())
        except RuntimeError as error:
            raise ModelError(f"{path} is not a readable ONNX model") from error
        self._compiled: dict[_Shape, bytes] = {}
        self._compiling: dict[_Shape, threading.Lock] = {}
        self._thread = _PerThread()

    def __call__(self, pictures: Pixels) -> Floats:
        shape, answers = (self._batch, *pictures.shape[1:]), []
        prepared = self._thread.by_shape.get(shape) or self._prepare(shape)
        for start in range(0, len(pictures), self._batch):
            group = pictures[start : start + self._batch]
            prepared.source[: len(group)] = group
            prepared.request.infer(share_outputs=True)
            answers.append(prepared.answer[: len(group)].copy())
        return np.concatenate(answers)

    def _prepare(self, shape: _Shape) -> _Prepared:
        # A copy for each thread runs in that thread. A shared one hands over to threads of its own.
        compiled = self._core.import_model(io.BytesIO(self._compiled_for(shape)), "CPU", _SETTINGS)
        source = np.zeros(shape, np.uint8)
        with _FIRST_USE:
            request = compiled.create_infer_request()
            request.infer([source], share_inputs=True)
            answer = request.get_output_tensor().data
        self._thread.by_shape[shape] = prepared = _Prepared(request, source, answer)
        return prepared

    def _compiled_for(self, shape: _Shape) -> bytes:
        """Always for a fixed shape: with free axes, OpenVINO 2026.5 gets INT8 boxes wrong."""
        with self._compiling.setdefault(shape, threading.Lock()):
            if shape not in self._compiled:
                with _FIRST_USE:
                    model = self._model.clone()
                    model.reshape(list(shape))
                compiled = self._core.compile_model(model, "CPU", _SETTINGS)
                with _FIRST_USE:
                    self._compiled[shape] = compiled.export_model().getvalue()
            return self._compiled[shape]
