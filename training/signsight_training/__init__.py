"""Datasets, synthesis, training, evaluation and export."""

import os

from signsight_models import telemetry

telemetry.opt_out()
os.environ["YOLO_VERBOSE"] = "false"  # Ultralytics logs to stdout, which carries our data
