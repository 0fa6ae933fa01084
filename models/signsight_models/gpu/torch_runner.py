"""Runs an ONNX graph with nothing but PyTorch."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor

from signsight_core.errors import ModelError
from signsight_models.gpu.runner import Plan
from signsight_models.gpu.torch_operators import OPERATORS, TAKES_PLAIN_NUMBERS


@dataclass(frozen=True)
class _Step:
    operator: str
    attributes: dict[str, Any]
    inputs: list[Any]
    """A string names an earlier step's output. Anything else is a constant."""
    outputs: list[str]

    @property
    def needs(self) -> list[str]:
        return [item for item in self.inputs if isinstance(item, str)]

    def run(self, values: dict[str, Tensor]) -> None:
        inputs = (values[item] if isinstance(item, str) else item for item in self.inputs)
        made = OPERATORS[self.operator](self.attributes, *inputs)
        values.update(zip(self.outputs, [made] if isinstance(made, Tensor) else made, strict=True))


def _fused(steps: list[_Step]) -> list[_Step]:
    """Joins each convolution to the ReLU that alone uses it."""
    uses = Counter(name for step in steps for name in step.needs)
    fused = steps[:1]
    for step in steps[1:]:
        last = fused[-1]
        follows = step.operator == "Relu" and step.inputs == last.outputs
        if follows and last.operator == "Conv" and uses[last.outputs[0]] == 1:
            fused[-1] = replace(last, operator="ConvRelu", outputs=step.outputs)
        else:
            fused.append(step)
    return fused


class TorchRunner:
    can_record = True

    def __init__(self, model: onnx.ModelProto, device: torch.device) -> None:
        self._graph, self._device = model.graph, device
        self._opsets = {opset.domain: opset.version for opset in model.opset_import}
        self._known: dict[str, Any] = {"": None}
        self._known |= {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        self._nodes = []
        for node in model.graph.node:
            if all(name in self._known for name in node.input):
                self._known |= self._evaluate(node, self._known)
            else:
                self._nodes.append(node)
        self._weights: dict[str, Tensor] = {}  # shared by every shape

    def bind(self, source: Tensor) -> Plan:
        steps = _fused(self._trace(source))
        first, last = self._graph.input[0].name, self._graph.output[0].name
        last_use = {name: n for n, step in enumerate(steps) for name in step.needs}
        spent = [[name for name, use in last_use.items() if use == n] for n in range(len(steps))]

        def run() -> Tensor:
            values = {first: source}
            for step, names in zip(steps, spent, strict=True):
                step.run(values)
                for name in names:
                    del values[name]
            return values[last]

        return run

    def _trace(self, source: Tensor) -> list[_Step]:
        """The steps that depend on the pixels. Shapes and anchors are worked out here, once."""
        known: dict[str, Any] = dict(self._known)
        values = {self._graph.input[0].name: source}
        steps = []
        for node in self._nodes:
            if node.op_type == "Shape" and node.input[0] in values:
                stand_in = np.broadcast_to(0, values[node.input[0]].shape)
                known.update(self._evaluate(node, {node.input[0]: stand_in}))
            elif all(name in known for name in node.input):
                known.update(self._evaluate(node, known))
            else:
                steps.append(self._step(node, known))
                try:
                    steps[-1].run(values)
                except (KeyError, NotImplementedError) as error:
                    raise ModelError(
                        f"the PyTorch runner lacks this model's {node.op_type} operator ({error}): "
                        "use --runtime onnxruntime"
                    ) from error
        return steps

    def _evaluate(self, node: onnx.NodeProto, known: dict[str, Any]) -> dict[str, Any]:
        inputs = {name: known[name] for name in node.input}
        outputs = ReferenceEvaluator(node, opsets=self._opsets).run(None, inputs)
        return dict(zip(node.output, outputs, strict=True))

    def _step(self, node: onnx.NodeProto, known: dict[str, Any]) -> _Step:
        inputs: list[Any] = []
        for place, name in enumerate(node.input):
            if name not in known or not name:
                inputs.append(name or None)
            elif place and node.op_type in TAKES_PLAIN_NUMBERS:
                inputs.append(known[name].tolist())
            elif name in self._weights:
                inputs.append(self._weights[name])
            else:
                constant = torch.tensor(known[name], device=self._device)
                if node.op_type == "Conv" and constant.ndim == 4:  # as tensor cores want them
                    constant = constant.contiguous(memory_format=torch.channels_last)
                if name in self._known:
                    self._weights[name] = constant
                inputs.append(constant)
        attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        return _Step(node.op_type, attributes, inputs, list(node.output))
