"""Training pictures, made afresh for every step from real crops, artwork and scenes."""
