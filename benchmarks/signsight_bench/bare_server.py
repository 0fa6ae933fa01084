"""A server that needs no command-line, health or reflection package.

Its one argument is `Detector`'s options, as JSON.
"""

import json
import logging
import sys

from signsight_models.detector import Detector
from signsight_server import memory
from signsight_server.server import serve
from signsight_server.settings import Settings

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    detector = Detector(**json.loads(sys.argv[1]))
    # A private server leaves these two out, to start sooner.
    detector.warm_up()
    memory.settle()
    serve(detector, Settings(port=0, metrics_port=None, private=True))
