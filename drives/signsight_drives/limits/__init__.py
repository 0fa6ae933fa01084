"""The speed limit in force. A wrong limit is worse than none, so every doubt makes it unknown."""
