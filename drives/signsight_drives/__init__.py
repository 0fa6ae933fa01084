"""Detections in, answers out: each sign once, its place, and the limit in force."""
