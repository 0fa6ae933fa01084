"""From a checkpoint to files that a runtime serves."""
