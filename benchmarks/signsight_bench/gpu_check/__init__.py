"""Checks a GPU against the CPU, and times a real server on it."""
