"""Where the packages' logs go, and in what form."""

import json
import logging
from datetime import UTC, datetime

_PACKAGES = (
    "signsight",
    "signsight_client",
    "signsight_models",
    "signsight_server",
    "signsight_training",
    "signsight_bench",
)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json.dumps(fields)


def to_stderr(*, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    if as_json:
        handler.setFormatter(_JsonLines())
        logging.root.handlers = [handler]  # for the libraries' warnings
        logging.captureWarnings(True)
    for package in _PACKAGES:
        log = logging.getLogger(package)
        log.handlers, log.propagate = [handler], False
        log.setLevel(logging.INFO)
