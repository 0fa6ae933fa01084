"""ONNX Runtime on the CPU, in the calling thread."""

from pathlib import Path

import onnxruntime

from signsight_core.detection import Floats, Pixels
from signsight_core.errors import ModelError


class OnnxRuntimeNetwork:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers bring a thread for each core
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base class
            raise ModelError(f"{path} is not a readable ONNX model") from error
        self._input = self._session.get_inputs()[0].name

    def __call__(self, pictures: Pixels) -> Floats:
        answers: Floats = self._session.run(None, {self._input: pictures})[0]
        return answers
