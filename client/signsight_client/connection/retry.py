"""Whether to call a server again after a failure, and how soon."""

import logging
import random
import time
from collections.abc import Iterable
from typing import Any, cast

import grpc
from grpc import StatusCode

from signsight_client.connection.wire import ServerError
from signsight_core.errors import SettingError
from signsight_proto import ACCEPTED_HEADER, LATER_TRAILER

log = logging.getLogger(__name__)

MOST_LOSSES = 3
"""A frame that has been with this many servers as they went down is not sent to another."""
GIVEN_UP = f"given up, because the server went down {MOST_LOSSES} times while it had this frame"

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0
# How a lost server looks, directly and through proxies.
_PASSING = {
    StatusCode.UNAVAILABLE,
    StatusCode.DEADLINE_EXCEEDED,
    StatusCode.CANCELLED,
    StatusCode.INTERNAL,
    StatusCode.UNKNOWN,
}


def has_trailer(error: grpc.RpcError, name: str) -> bool:
    return name in dict(cast(Iterable[tuple[str, str]], error.trailing_metadata() or ()))


def is_loss(error: grpc.RpcError) -> bool:
    """Whether a server took the call on, and then it or the link went down."""
    headers = dict(cast(Any, error).initial_metadata() or ())
    was_cut = error.code() in _PASSING and ACCEPTED_HEADER in headers
    return was_cut and not has_trailer(error, LATER_TRAILER)


class RetryPolicy:
    def __init__(self, address: str, seconds: float) -> None:
        self._address, self._seconds = address, seconds
        self._deadline, self._pause = time.monotonic() + seconds, _FIRST_PAUSE
        self._was_served = self._has_warned = False

    def renew(self, seconds: float | None = None) -> None:
        """A server has done some work, so the wait for the next starts afresh."""
        if seconds is not None:
            self._seconds = seconds
        self._deadline = time.monotonic() + self._seconds
        self._pause, self._was_served, self._has_warned = _FIRST_PAUSE, True, False

    def pause_after(self, error: grpc.RpcError | None) -> float:
        """Seconds to wait. Raises what to tell the user, if trying again is no use."""
        code = error.code() if error else StatusCode.UNAVAILABLE
        cause = (error.details() or code.name) if error else "frames were left unanswered"
        if code == StatusCode.INVALID_ARGUMENT:
            raise SettingError(cause) from error
        # A stream that has begun outwaits a full server: the others have just taken its load.
        is_full = code == StatusCode.RESOURCE_EXHAUSTED
        may_pass = is_full and (self._was_served or (error and has_trailer(error, LATER_TRAILER)))
        is_late = time.monotonic() >= self._deadline
        if code not in _PASSING and (is_late or not may_pass):
            raise ServerError(f"the server at {self._address} refused: {cause}") from error
        if is_late:
            raise ServerError(self._giving_up(cause)) from error
        if self._was_served and self._pause == _LONGEST_PAUSE and not self._has_warned:
            self._has_warned = True
            state = "full" if is_full else "lost"
            log.warning(
                "The server at %s is %s. Trying for %g s", self._address, state, self._seconds
            )
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        return pause * random.uniform(0.5, 1)  # so that a fleet does not call in step

    def _giving_up(self, cause: str) -> str:
        cause = cause.rpartition("last error: ")[2]
        if self._was_served:
            return f"the server at {self._address} was lost for {self._seconds:g} s ({cause})"
        return (
            f"no server answers at {self._address}: start one with `signsight serve`, "
            f"or check that both ends agree on TLS ({cause})"
        )
