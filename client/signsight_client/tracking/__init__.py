"""From boxes in frames to physical signs, and the limit that they set."""
