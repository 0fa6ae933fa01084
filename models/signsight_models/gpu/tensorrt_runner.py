"""A TensorRT engine, reading and writing PyTorch's buffers in place."""

import tensorrt
import torch
from torch import Tensor

from signsight_models.gpu.probe import DeviceError
from signsight_models.gpu.runner import Plan
from signsight_models.gpu.tensorrt_engines import tensorrt_logger


class TensorRtRunner:
    can_record = True

    def __init__(self, engine: bytes, device: torch.device) -> None:
        self._device = device
        self._runtime = tensorrt.Runtime(tensorrt_logger())  # it must outlive the engine
        self._engine = self._runtime.deserialize_cuda_engine(engine)
        if self._engine is None:
            raise DeviceError("TensorRT cannot load its cached engine: delete ~/.cache/signsight")

    def bind(self, source: Tensor) -> Plan:
        """A context for each shape, since a CUDA graph holds on to its context's state."""
        engine = self._engine
        names = map(engine.get_tensor_name, range(engine.num_io_tensors))
        by_mode = {engine.get_tensor_mode(name): name for name in names}
        taken, given = by_mode[tensorrt.TensorIOMode.INPUT], by_mode[tensorrt.TensorIOMode.OUTPUT]
        # Left to itself, every context would reserve memory for the largest shape.
        strategy = tensorrt.ExecutionContextAllocationStrategy.USER_MANAGED
        context = engine.create_execution_context(strategy)
        if not context.set_input_shape(taken, tuple(source.shape)):
            raise DeviceError(f"the TensorRT engine does not take {tuple(source.shape)}")
        needed = context.update_device_memory_size_for_shapes()
        scratch = torch.empty(needed, dtype=torch.uint8, device=self._device)
        answer = torch.empty(tuple(context.get_tensor_shape(given)), device=self._device)
        context.set_tensor_address(taken, source.data_ptr())
        context.set_tensor_address(given, answer.data_ptr())

        def run() -> Tensor:
            context.set_device_memory(scratch.data_ptr(), needed)  # here, to keep `scratch` alive
            if not context.execute_async_v3(torch.cuda.current_stream(self._device).cuda_stream):
                raise DeviceError("TensorRT could not run its engine: its log above says why")
            return answer

        return run
