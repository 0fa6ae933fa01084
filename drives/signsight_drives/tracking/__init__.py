"""From boxes in frames to physical signs."""
