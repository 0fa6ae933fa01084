"""The ONNX operators (opset 18) that our exports use, in PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional

_Attributes = dict[str, Any]
_TYPES = {
    TensorProto.FLOAT: torch.float32,
    TensorProto.FLOAT16: torch.float16,
    TensorProto.INT64: torch.int64,
    TensorProto.BOOL: torch.bool,
}

TAKES_PLAIN_NUMBERS = frozenset(
    {"Expand", "ReduceMax", "ReduceMean", "ReduceSum", "Reshape", "Resize", "Slice", "Split"}
    | {"TopK", "Unsqueeze"}
)
"""Their inputs after the first are shapes or axes, and are given as lists on the host."""


def _padding(a: _Attributes) -> list[int]:
    pads: list[int] = a.get("pads", [0] * 4)
    if pads[:2] != pads[2:] or a.get("auto_pad", b"NOTSET") != b"NOTSET":
        raise NotImplementedError("uneven padding")
    return pads[:2]


def _conv(a: _Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    steps = a.get("strides", 1), _padding(a), a.get("dilations", 1)
    return functional.conv2d(x, weight, bias, *steps, a.get("group", 1))


def _conv_relu(a: _Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """One kernel in place of three, for the shapes that cuDNN's tensor-core code takes."""
    if not x.is_cuda or x.dtype != torch.half or weight.shape[0] % 8 or weight.shape[1] % 8:
        return _conv(a, x, weight, bias).relu_()
    steps = a.get("strides", (1, 1)), _padding(a), a.get("dilations", (1, 1))
    return torch.cudnn_convolution_relu(x, weight, bias, *steps, a.get("group", 1))


def _max_pool(a: _Attributes, x: Tensor) -> Tensor:
    steps = a.get("strides", 1), _padding(a), a.get("dilations", 1)
    return functional.max_pool2d(x, a["kernel_shape"], *steps, ceil_mode=bool(a.get("ceil_mode")))


def _resize(a: _Attributes, x: Tensor, _region: None, scales: list[float]) -> Tensor:
    if a.get("mode", b"nearest") != b"nearest":
        raise NotImplementedError(f"mode {a['mode'].decode()}")
    enlarged: Tensor = functional.interpolate(x, scale_factor=tuple(scales[2:]))
    return enlarged


def _gemm(a: _Attributes, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x, weight = x.T if a.get("transA") else x, weight.T if a.get("transB") else weight
    return torch.addmm(bias, x, weight, beta=a.get("beta", 1), alpha=a.get("alpha", 1))


def _slice(
    _: _Attributes,
    x: Tensor,
    starts: list[int],
    ends: list[int],
    axes: Sequence[int] = (),
    steps: Sequence[int] = (),
) -> Tensor:
    index = [slice(None)] * x.ndim
    for place, axis in enumerate(axes or range(len(starts))):
        index[axis] = slice(starts[place], ends[place], steps[place] if steps else 1)
    return x[tuple(index)]


def _split(a: _Attributes, x: Tensor, sizes: list[int] | None = None) -> Sequence[Tensor]:
    axis = a.get("axis", 0)
    return torch.split(x, sizes, axis) if sizes else x.chunk(a["num_outputs"], axis)


def _unsqueeze(_: _Attributes, x: Tensor, axes: list[int]) -> Tensor:
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _gather(a: _Attributes, x: Tensor, indices: Tensor) -> Tensor:
    axis = a.get("axis", 0) % x.ndim
    picked = x.index_select(axis, indices.flatten() % x.shape[axis])
    return picked.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


def _clip(_: _Attributes, x: Tensor, low: Tensor | None, high: Tensor | None = None) -> Tensor:
    return x.clamp(low, high)


def _reduce(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, x, axes: function(x, axes, keepdim=bool(a.get("keepdims", 1)))


def _plain(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda _, *tensors: function(*tensors)


OPERATORS: dict[str, Callable[..., Tensor | Sequence[Tensor]]] = {
    "Add": _plain(torch.add),
    "ArgMax": lambda a, x: x.argmax(a.get("axis", 0), keepdim=bool(a.get("keepdims", 1))),
    "Cast": lambda a, x: x.to(_TYPES[a["to"]]),
    "Clip": _clip,
    "Concat": lambda a, *tensors: torch.cat(tensors, a["axis"]),
    "Conv": _conv,
    "ConvRelu": _conv_relu,
    "Div": _plain(torch.div),
    "Expand": lambda _, x, shape: x.expand(np.broadcast_shapes(x.shape, shape)),
    "Flatten": lambda a, x: x.reshape(x.shape[: a.get("axis", 1)].numel(), -1),
    "Floor": _plain(torch.floor),
    "Gather": _gather,
    "GatherElements": lambda a, x, indices: x.gather(a.get("axis", 0), indices),
    "Gemm": _gemm,
    "Greater": _plain(torch.gt),
    "GreaterOrEqual": _plain(torch.ge),
    "MatMul": _plain(torch.matmul),
    "Max": _plain(torch.maximum),
    "MaxPool": _max_pool,
    "Min": _plain(torch.minimum),
    "Mul": _plain(torch.mul),
    "ReduceMax": _reduce(torch.amax),
    "ReduceMean": _reduce(torch.mean),
    "ReduceSum": _reduce(torch.sum),
    "Relu": _plain(torch.relu),
    "Reshape": lambda _, x, shape: x.reshape([n or x.shape[i] for i, n in enumerate(shape)]),
    "Resize": _resize,
    "Sigmoid": _plain(torch.sigmoid),
    "Slice": _slice,
    "Softmax": lambda a, x: x.softmax(a.get("axis", -1)),
    "Split": _split,
    "Sqrt": _plain(torch.sqrt),
    "Sub": _plain(torch.sub),
    "TopK": lambda a, x, k: x.topk(k[0], a.get("axis", -1), largest=bool(a.get("largest", 1))),
    "Transpose": lambda a, x: x.permute(a["perm"]),
    "Unsqueeze": _unsqueeze,
}
