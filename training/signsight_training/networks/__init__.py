"""The finder and the reader as PyTorch modules."""
