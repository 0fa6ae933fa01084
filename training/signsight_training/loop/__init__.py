"""The training loop: batches, losses, optimisers and checkpoints."""
