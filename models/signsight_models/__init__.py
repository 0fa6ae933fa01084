"""Pixels in, detections out. Importing the package loads no inference runtime."""
