import pytest
import torch

from signsight_training.loop.muon import Muon


@pytest.mark.parametrize("shape", [(16, 3, 3, 3), (64, 8, 1, 1)])
def test_it_steps_as_pytorchs_muon_does(shape):
    torch.manual_seed(0)
    start = torch.randn(2, *shape)
    ours = [kernel.contiguous(memory_format=torch.channels_last).clone() for kernel in start]
    theirs = [kernel.flatten(1).clone() for kernel in start]
    muon = Muon(ours, weight_decay=0.02)
    reference = torch.optim.Muon(theirs, 0.01, 0.02, adjust_lr_fn="match_rms_adamw")
    for _ in range(5):
        for kernel, flat in zip(ours, theirs, strict=True):
            kernel.grad = torch.randn(shape)
            flat.grad = kernel.grad.flatten(1).clone()
        muon.step(0.01)
        reference.step()
    moved, expected = (torch.stack(side).reshape(start.shape) - start for side in (ours, theirs))
    assert (moved - expected).norm() < 0.05 * expected.norm()
