"""ONNX Runtime's CUDA provider, reading and writing PyTorch's buffers in place."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from signsight_models.gpu.probe import DeviceError
from signsight_models.gpu.runner import Plan


def provider_for(device: torch.device) -> tuple[str, dict[str, str]]:
    if device.type != "cuda":
        return "CPUExecutionProvider", {}
    # Without its own CUDA graphs: recording one spoils every other thread's work on the card.
    return "CUDAExecutionProvider", {"device_id": str(device.index)}


class OnnxRuntimeRunner:
    can_record = False

    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        self._device, self._session = device, _start(model, provider_for(device))

    def bind(self, source: Tensor) -> Plan:
        session, place = self._session, (self._device.type, self._device.index or 0)
        (taken,), (given,) = session.get_inputs(), session.get_outputs()
        binding = session.io_binding()
        binding.bind_input(taken.name, *place, np.uint8, source.shape, source.data_ptr())

        def run() -> None:
            if source.is_cuda:  # it works on a stream of its own, and waits for that one only
                torch.cuda.current_stream(self._device).synchronize()
            session.run_with_iobinding(binding)

        binding.bind_output(given.name, *place)
        run()  # for the answer's shape
        shape = binding.get_outputs()[0].shape()
        answer = torch.empty(shape, dtype=torch.float32, device=self._device)
        binding.bind_output(given.name, *place, np.float32, shape, answer.data_ptr())

        def plan() -> Tensor:
            run()
            return answer

        return plan


def _start(model: onnx.ModelProto, provider: tuple[str, dict[str, str]]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    failure = f"ONNX Runtime could not start its {provider[0]}"
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, [provider], enable_fallback=False
        )
    except Exception as error:  # its errors share no narrower base class
        raise DeviceError(f"{failure}: {error}") from error
    if provider[0] not in session.get_providers():  # it says so only in its log
        raise DeviceError(
            f"{failure}: `signsight doctor` names the libraries that it lacks. "
            "Or use --runtime torch"
        )
    return session
