"""One budget in bytes for calls, their messages, video decoders and decoded pictures.

There are two kinds of claim, and between them nothing can wait for ever:

- A *reservation* lasts as long as a client likes. It never waits for another: it fits or is
  refused. Calls, large messages and video decoders make these.
- A *loan* lasts while a worker decodes and examines pictures, and its holder waits for nothing
  else. Loans are granted in turn, and reservations leave room for the largest one in line.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from signsight_core.errors import FrameTooLargeError, SettingError
from signsight_proto import MAX_MESSAGE_BYTES
from signsight_server.memory import MIB, Gauge, keep_frame_buffers
from signsight_server.settings import Settings

SMALL_MESSAGE = MIB // 2
"""Messages up to this size need no claim of their own."""
_READ_AHEAD = 2 * MIB  # what gRPC takes in for a call before it is read
CALL_BYTES = _READ_AHEAD + 2 * SMALL_MESSAGE

_LEAST_ROOM = 48 * MIB


class NoRoom(Exception):
    """The budget cannot hold this now. It may when other calls have ended."""

    def __init__(self, what: str) -> None:
        super().__init__(f"the server has no memory free for {what}")


class Budget:
    """Any thread may use it."""

    def __init__(self, settings: Settings) -> None:
        self.gauge = Gauge(settings)
        if (room := self.gauge.room) < _LEAST_ROOM:
            raise SettingError(
                f"too little memory: the server needs {(_LEAST_ROOM - room) // MIB + 1} MiB more "
                "for each process. Raise the container's limit, or --max-memory-mib"
            )
        self.max_message = min(MAX_MESSAGE_BYTES, room // 10 // MIB * MIB)
        self._most_queued = settings.max_queue_bytes
        self._changed = threading.Condition()
        self._line: deque[tuple[int, object]] = deque()
        self.reserved = self.lent = 0
        self.follow_limit()

    @property
    def grpc_options(self) -> dict[str, int]:
        return {
            "grpc.max_receive_message_length": self.max_message,
            "grpc.http2.bdp_probe": 0,  # or its read-ahead would grow to tens of megabytes
            "grpc.http2.lookahead_bytes": _READ_AHEAD,
            "grpc.http2.max_frame_size": _READ_AHEAD,
        }

    def follow_limit(self, unclaimed: int = 0) -> None:
        """`unclaimed` is in use beside the claims: a larger model, or a fragmented heap."""
        keep_frame_buffers(not self.gauge.limits_addresses)
        self.room = room = max(0, self.gauge.room)
        self.headroom = min(2 * self.max_message, room // 5)
        """Kept free for the copies that are made of one message while it is parsed."""
        usable = room - self.headroom - room // 10  # a tenth, since claims are estimates
        self.queue_bytes = min(self._most_queued, usable // 8)
        """Set aside for waiting frames, and shared equally among the calls."""
        self._at_best = usable - self.queue_bytes
        self.capacity = min(self._at_best, max(0, room - self.headroom - unclaimed))
        self.modest_loan = self._at_best // 8
        """Reservations always leave this much, so that cameras cannot shut pictures out."""

    def check(self, size: int, what: str) -> None:
        """Raises FrameTooLargeError for what would not fit even in an idle server."""
        if size > (most := self._at_best - self.modest_loan - CALL_BYTES):
            raise FrameTooLargeError(
                f"too large for this server's memory: {what} takes {size // MIB} MiB, "
                f"and it can spare {max(0, most) // MIB}"
            )

    def has_room(self, size: int) -> bool:
        with self._changed:
            for_loans = max([self.modest_loan, *(wanted for wanted, _ in self._line)])
            return self.reserved + size + for_loans <= self.capacity

    def reserve(self, size: int, what: str) -> None:
        """Raises NoRoom. Much memory should not be used while the budget `is_overdrawn`."""
        with self._changed:
            if not self.has_room(size):
                raise NoRoom(what)
            self.reserved += size

    def release(self, size: int) -> None:
        with self._changed:
            self.reserved -= size
            self._changed.notify_all()

    @property
    def is_overdrawn(self) -> bool:
        """Whether some of what is reserved is still out on loan."""
        return self.lent > 0 and self.reserved + self.lent > self.capacity

    def wait_until_covered(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.is_overdrawn)

    @contextmanager
    def loan(self, size: int, what: str) -> Iterator[None]:
        """Waits its turn. Raises NoRoom if reservations have taken what it needs."""
        ticket = size, object()

        def is_next() -> bool:
            fits = not self.lent or self.reserved + self.lent + size <= self.capacity
            return fits and self._line[0] is ticket

        with self._changed:
            if size > max(self.modest_loan, self.capacity - self.reserved):
                raise NoRoom(what)
            self._line.append(ticket)
            self._changed.wait_for(is_next)
            self._line.popleft()
            self.lent += size
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self.lent -= size
                self._changed.notify_all()
