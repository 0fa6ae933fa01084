"""A server that needs no command-line, health or reflection package: DEVICE RUNTIME PRECISION."""

import gc
import logging
import sys
from typing import Any

from signsight_models.detector import Detector
from signsight_server.server import serve
from signsight_server.settings import Settings

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    engine: dict[str, Any] = dict(
        zip(("device", "runtime", "precision"), sys.argv[1:], strict=True)
    )
    detector = Detector(**engine)
    gc.freeze()
    serve(detector, Settings(port=0, metrics_port=None, private=True))
