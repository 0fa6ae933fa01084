"""What a webhook and a broker have in common: an event is taken, or fails in one of three ways."""

import os
import ssl
from typing import Protocol

TIMEOUT_SECONDS = 15


class Link(Protocol):
    def send(self, line: bytes) -> None:
        """Returns once the receiver has the event. Its errors' messages hold no credentials."""

    def close(self) -> None:
        """Hangs up. The next `send` connects again."""


class Unavailable(Exception):
    """The receiver takes no event now, so all of them wait, in their order."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Failed(Exception):
    """This event may be the cause, or may not. It waits, and the others go ahead of it."""


class Refused(Exception):
    """The receiver will never take this event."""


def describe(error: OSError) -> str:
    """Without a library's own words, which may repeat the URL."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}): see --send-ca"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or "the connection failed"
