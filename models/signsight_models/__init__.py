"""Pixels in, detections out. Importing the package loads no inference runtime."""

VERSION = "0.1.0"
