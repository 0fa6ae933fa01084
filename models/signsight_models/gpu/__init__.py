"""The GPU path. It is written on PyTorch tensors, so it also runs on their CPU device."""
