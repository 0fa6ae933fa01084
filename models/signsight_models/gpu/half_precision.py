"""Puts FP16 into an ONNX graph itself, which TensorRT requires and the other runners share."""

import copy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# An attribute fixes the type of what these make, whatever goes in.
_OWN_TYPE = ("Cast", "Constant", "ConstantOfShape", "Range")
_PACKED = ".packed"


def leading_to_convolutions(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The convolutions and all that comes before one: the graph without box decoding and NMS."""
    needed: set[str] = set()
    nodes = []
    for node in reversed(graph.node):
        if node.op_type == "Conv" or needed.intersection(node.output):
            # The refiner's patches are gathered at places that decoding and NMS have worked out.
            needed.update(node.input[:1] if node.op_type == "Gather" else node.input)
            nodes.append(node)
    return nodes[::-1]


def with_half_precision(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that runs in FP16 from its first convolution to its last.

    The rest stays in float: FP16 rounds a coordinate of 600 by a quarter of a pixel, and
    overflows on the area of a large box.
    """
    model = copy.deepcopy(model)
    _unpack_kernels(model.graph)
    _reshape_no_bytes(model.graph)
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    types |= {name: tensor.data_type for name, tensor in weights.items()}
    halved = _from_the_first_convolution(leading_to_convolutions(graph))
    nodes: list[onnx.NodeProto] = []
    converted: set[str] = set()

    def convert(name: str, *, to_half: bool) -> str:
        twin = f"{name}.{'fp16' if to_half else 'fp32'}"
        if twin not in converted and name in weights:
            values = numpy_helper.to_array(weights[name]).astype(np.float16)
            graph.initializer.append(numpy_helper.from_array(values, twin))
        elif twin not in converted:
            kind = TensorProto.FLOAT16 if to_half else TensorProto.FLOAT
            nodes.append(helper.make_node("Cast", [name], [twin], name=twin, to=kind))
        converted.add(twin)
        return twin

    for node in graph.node:
        for place, name in enumerate(node.input):
            is_scales = node.op_type == "Resize" and place > 0
            wants_half = node.output[0] in halved and not is_scales
            if types.get(name) == TensorProto.FLOAT and wants_half != (name in halved):
                node.input[place] = convert(name, to_half=wants_half)
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    rebuilt = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(rebuilt, opset_imports=model.opset_import, ir_version=model.ir_version)


def pack_kernels(graph: onnx.GraphProto) -> None:
    """Stores the convolutions' kernels as FP16, which halves the file. It still runs in float."""
    for tensor in graph.initializer:
        if len(tensor.dims) == 4 and tensor.data_type == TensorProto.FLOAT:
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, name + _PACKED))
            cast = helper.make_node(
                "Cast", [tensor.name], [name], tensor.name, to=TensorProto.FLOAT
            )
            graph.node.insert(0, cast)


def _unpack_kernels(graph: onnx.GraphProto) -> None:
    """Undoes `pack_kernels`, so that each runner is given its kernels as plain constants."""
    for tensor in graph.initializer:
        if tensor.name.endswith(_PACKED):
            graph.node.remove(next(node for node in graph.node if node.name == tensor.name))
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name.removesuffix(_PACKED)))


def _reshape_no_bytes(graph: onnx.GraphProto) -> None:
    """TensorRT will only cast bytes, so patches are cut from the floats that they become."""
    pixels = graph.input[0].name
    users = [node for node in graph.node if node.input[:1] == [pixels]]
    for node in users:
        if node.op_type == "Reshape":
            node.input[0] = next(user.output[0] for user in users if user.op_type == "Cast")


def _from_the_first_convolution(nodes: list[onnx.NodeProto]) -> set[str]:
    outputs: set[str] = set()
    for node in nodes:
        follows = not outputs.isdisjoint(node.input) and node.op_type not in _OWN_TYPE
        if node.op_type == "Conv" or follows:
            outputs.update(node.output)
    return outputs
