"""Where the packages' logs go, and in what form."""

import json
import logging
from datetime import UTC, datetime

from signsight_core.text import printable

_PACKAGES = (
    "signsight",
    "signsight_client",
    "signsight_core",
    "signsight_drives",
    "signsight_models",
    "signsight_server",
    "signsight_training",
    "signsight_bench",
)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record), keep_lines=True)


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
    handler.setFormatter(_JsonLines() if as_json else _Text())
    if as_json:
        logging.root.handlers = [handler]  # for the libraries' warnings
        logging.captureWarnings(True)
    for package in _PACKAGES:
        log = logging.getLogger(package)
        log.handlers, log.propagate = [handler], False
        log.setLevel(logging.INFO)
