"""Muon: momentum, orthogonalised.

PyTorch's own takes only matrices, one at a time, and always in BF16, which on a CPU without
hardware for it costs more than the rest of a training step.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from signsight_models.grouping import places_by
from signsight_training.loop.precision import fast_arithmetic

_MOMENTUM = 0.95
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5
_ADAM_STEP_SIZE = 0.2  # its usual root mean square, so that both can share a learning rate


class Muon:
    def __init__(self, kernels: Sequence[Tensor], weight_decay: float) -> None:
        self._weight_decay = weight_decay
        self._groups = [
            [kernels[place] for place in places]
            for places in places_by(kernel.shape for kernel in kernels)
        ]
        self.momenta = [torch.zeros_like(_as_matrices(group)) for group in self._groups]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group, momentum in zip(self._groups, self.momenta, strict=True):
            gradient = _as_matrices([k.grad if k.grad is not None else k * 0 for k in group])
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            updates = _orthogonalised(gradient.lerp(momentum, _MOMENTUM))
            size = rate * _ADAM_STEP_SIZE * max(updates.shape[1:]) ** 0.5
            for kernel, update in zip(group, updates, strict=True):
                kernel.mul_(1 - rate * self._weight_decay)
                kernel.add_(update.reshape(kernel.shape), alpha=-size)


def _as_matrices(kernels: list[Tensor]) -> Tensor:
    return torch.stack(kernels).detach().flatten(2)


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    with fast_arithmetic(x.device):
        for _ in range(_ITERATIONS):
            gram = x @ x.mT
            x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    orthogonal: Tensor = x
    return orthogonal
