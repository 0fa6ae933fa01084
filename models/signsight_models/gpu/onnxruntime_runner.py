"""ONNX Runtime's CUDA provider, reading and writing PyTorch's buffers in place."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from signsight_models.gpu.probe import DeviceError
from signsight_models.gpu.runner import Plan

_CAPTURE_RUNS = 3  # it records its CUDA graph only after some ordinary runs


def provider_for(device: torch.device) -> tuple[str, dict[str, str]]:
    if device.type != "cuda":
        return "CPUExecutionProvider", {}
    return "CUDAExecutionProvider", {"device_id": str(device.index), "enable_cuda_graph": "1"}


class OnnxRuntimeRunner:
    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        self._serialised, self._device = model.SerializeToString(), device
        self._axes = [axis.dim_param for axis in model.graph.input[0].type.tensor_type.shape.dim]

    def bind(self, source: Tensor) -> Plan:
        session = self._session_for(source)
        (taken,), (given,) = session.get_inputs(), session.get_outputs()
        answer = torch.empty(given.shape, dtype=torch.float32, device=self._device)
        place = self._device.type, self._device.index or 0
        binding = session.io_binding()
        binding.bind_input(taken.name, *place, np.uint8, source.shape, source.data_ptr())
        binding.bind_output(given.name, *place, np.float32, answer.shape, answer.data_ptr())

        def run() -> Tensor:
            if source.is_cuda:  # it works on a stream of its own, and waits for that one only
                torch.cuda.current_stream(self._device).synchronize()
            session.run_with_iobinding(binding)
            return answer

        for _ in range(_CAPTURE_RUNS if source.is_cuda else 0):
            run()
        return run

    def _session_for(self, source: Tensor) -> Any:
        """A session for each shape: arithmetic on free axes would run on the CPU, uncaptured."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        for axis, size in zip(self._axes, source.shape, strict=True):
            if axis:
                options.add_free_dimension_override_by_name(axis, size)
        provider = provider_for(self._device)
        session = onnxruntime.InferenceSession(
            self._serialised, options, [provider], enable_fallback=False
        )
        if provider[0] not in session.get_providers():  # it says so only in its log
            raise DeviceError(
                f"ONNX Runtime could not start its {provider[0]}: `signsight doctor` names the "
                "libraries that it lacks. Or use --runtime torch"
            )
        return session
