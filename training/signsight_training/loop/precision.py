"""The arithmetic that training runs in."""

from typing import Any

import torch


def fast_arithmetic(device: torch.device) -> torch.autocast:
    """BF16 where there is hardware for it. Elsewhere it is many times slower than float."""
    supported = (
        torch.cuda.is_bf16_supported(False)
        if device.type == "cuda"
        else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=supported)


def run_fast(network: torch.nn.Module, inputs: torch.Tensor) -> Any:
    with fast_arithmetic(inputs.device):
        return network(inputs)
