import logging
from contextlib import ExitStack, suppress

import pytest

from signsight_drives.delivery import sender
from signsight_drives.delivery.destination import Destination
from signsight_drives.delivery.spool import SpoolError


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts senders that share a spool folder, and are quick to try again."""
    monkeypatch.setattr(sender, "LONGEST_RETRY_SECONDS", 0.02)
    monkeypatch.setattr(sender, "_POLL_SECONDS", 0.02)

    def close(each):
        with suppress(SpoolError):  # the test has closed it
            each.close(0)

    def start(url, **options):
        made = sender.Sender(Destination.of({"send": url, "spool": tmp_path / "spool"} | options))
        stack.callback(close, made)
        return made

    with ExitStack() as stack:
        yield start


@pytest.fixture
def logged(caplog, monkeypatch):
    """Every logger, at every level, even if a command has since sent ours to stderr."""
    monkeypatch.setattr(logging.getLogger("signsight_drives"), "propagate", True)
    # gRPC logs a server that is being freed, and a record that keeps it crashes the interpreter.
    caplog.set_level(logging.INFO, "grpc")
    caplog.set_level(logging.DEBUG)
    return caplog
