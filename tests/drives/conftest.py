import logging

import pytest


@pytest.fixture
def warnings(caplog, monkeypatch):
    """Gives what has been logged so far, even once a command has taken over the packages' logs."""
    for package in ("signsight_drives", "signsight_client"):
        monkeypatch.setattr(logging.getLogger(package), "handlers", [caplog.handler])
        monkeypatch.setattr(logging.getLogger(package), "propagate", False)
    return lambda: caplog.text
