"""Datasets, synthesis, training, evaluation and export."""

import os

from signsight_models import libraries

libraries.configure()
os.environ["YOLO_VERBOSE"] = "false"  # Ultralytics logs to stdout, which carries our data
