"""Reads calls' messages, no faster than there is memory for them.

gRPC tells a message's size only once all of it has come. So a call books room for a message like
its last before it reads, and a watch on the real memory catches those that were far larger.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from grpc.aio import EOF

from signsight_core.errors import SettingError
from signsight_server import memory
from signsight_server.budget import CALL_BYTES, SMALL_MESSAGE, Budget, NoRoom

log = logging.getLogger(__name__)

Request = TypeVar("Request", bound=Message)

_WATCH_SECONDS = 0.04
_TRIM_TICKS, _URGENT_TRIM_TICKS = 500, 10
_USUAL_TICKS = 100  # how long it takes for memory that no claim explains to count as usual
_POLL_SECONDS = 0.005
_BOOKING_SECONDS = 1  # after which it lapses, so that an idle call keeps nobody waiting
_WARY_SECONDS = 30


class Intake:
    """What the calls share. It is used on the event loop alone."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.share = budget.queue_bytes
        """The bytes of waiting frames that each call may hold."""
        self.ticks = 0
        """The watch's count, which is a cheaper clock than the system's."""
        self._inboxes: dict[Inbox, asyncio.Timeout] = {}  # the oldest first
        self._line = asyncio.Lock()
        self._large = 0
        self._wary_until = 0.0

    @asynccontextmanager
    async def open(self, context: Any) -> AsyncIterator["Inbox"]:
        """Raises NoRoom: at once, or from within the block if the call has to be shed."""
        self.budget.reserve(CALL_BYTES, "another call")
        inbox = Inbox(self, context)
        try:
            async with asyncio.timeout(None) as shedding:
                self._inboxes[inbox] = shedding
                self._divide()
                yield inbox
        except TimeoutError:
            if shedding.expired():
                raise NoRoom("this call") from None
            raise
        except MemoryError:  # how a limit on addresses shows
            self._become_wary()
            raise NoRoom("this call") from None
        finally:
            del self._inboxes[inbox]
            self._divide()
            inbox.close()
            self.budget.release(CALL_BYTES)

    @property
    def first_frame(self) -> int:
        """The size to expect of a call's first frame: the worst, just after an overflow."""
        return self.budget.max_message if time.monotonic() < self._wary_until else 0

    async def book(self, size: int) -> int:
        """Waits in line for room for a large message. Returns what it has booked."""
        budget = self.budget
        async with self._line:
            while self._large and (
                self._large + size > budget.capacity // 4 or not budget.has_room(size)
            ):
                await asyncio.sleep(_POLL_SECONDS)
            if not budget.has_room(size):  # and waiting is no use. The message may yet be small
                return 0
            self.take(size)
            try:
                while budget.is_overdrawn:
                    await asyncio.sleep(_POLL_SECONDS)
            except asyncio.CancelledError:
                self.give_back(size)
                raise
        return size

    def take(self, size: int) -> None:
        try:
            self.budget.reserve(size, f"a message of {size / memory.MIB:.0f} MiB")
        except NoRoom:
            self._become_wary()
            raise
        self._large += size

    def give_back(self, size: int) -> None:
        self._large -= size
        self.budget.release(size)

    async def watch(self) -> None:
        """Follows the limit, and sheds calls before the system would kill the process."""
        budget, gauge = self.budget, self.budget.gauge
        gauge.mark_idle()  # the model is warm by now
        usual, trimming = 0.0, None
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            self.ticks += 1
            budget.follow_limit(round(usual))
            self._divide()
            free = gauge.free
            unclaimed = max(0, budget.room - free - budget.reserved - budget.lent)
            usual += (unclaimed - usual) / _USUAL_TICKS
            # Messages can come in at gigabytes a second, so a surge is stopped while it is young.
            is_short = free < budget.headroom or unclaimed - usual > budget.room // 6
            if is_short:
                self._shed(is_desperate=free < budget.headroom // 4)
            interval = _TRIM_TICKS if unclaimed < budget.room // 10 else _URGENT_TRIM_TICKS
            if self.ticks % interval == 0 and (not trimming or trimming.done()):
                trimming = asyncio.create_task(memory.trim())

    def _shed(self, *, is_desperate: bool) -> None:
        calls = [inbox for inbox, shedding in self._inboxes.items() if shedding.when() is None]
        # A camera's read ends within a tick. One that goes on may be taking in something large.
        shed = [inbox for inbox in calls if inbox.has_read_unbooked_since(self.ticks - 2)]
        if is_desperate and not shed:
            shed = calls[-1:]
        for inbox in shed:
            self._inboxes[inbox].reschedule(0)
        if shed:
            self._become_wary()
            log.warning("Memory is short, so %d calls are told to come back later", len(shed))

    def _become_wary(self) -> None:
        self._wary_until = time.monotonic() + _WARY_SECONDS

    def _divide(self) -> None:
        self.share = max(2 * SMALL_MESSAGE, self.budget.queue_bytes // max(1, len(self._inboxes)))


class Inbox:
    """One call's messages. Each is held against the call's share until it is released."""

    def __init__(self, intake: Intake, context: Any) -> None:
        self._intake, self._context = intake, context
        self._loop = asyncio.get_running_loop()
        self.keeps_to_share = True
        """Off for a call whose newest frame replaces the one that waits, and so must be read."""
        self._expected = self._booked = self._large = 0
        self._reading_since: int | None = None
        self._read_bytes = self._released_bytes = 0
        self._releasing = threading.Lock()
        self._room: asyncio.Event | None = None
        self._is_closed = False

    def expect_frames(self) -> None:
        self._expected = self._intake.first_frame

    async def read(self, kind: type[Request]) -> tuple[Request, int] | None:
        """The next message and its size, or None at the end."""
        if self.keeps_to_share and self._is_full():
            await self._wait_for_room()
        lapse = None
        if self._expected > SMALL_MESSAGE:
            self._booked = await self._intake.book(self._expected)
            lapse = self._loop.call_later(_BOOKING_SECONDS, self._unbook)
        self._reading_since = self._intake.ticks
        try:
            data = await self._context.read()
        finally:
            self._reading_since = None
            if lapse:
                lapse.cancel()
                self._unbook()
        if data is EOF:
            return None
        size = self._expected = len(data)
        if size > SMALL_MESSAGE:
            self._intake.take(size)
            self._large += size
        self._read_bytes += size
        try:
            return kind.FromString(data), size
        except DecodeError:
            raise SettingError(f"a message is not a {kind.DESCRIPTOR.name}") from None

    def release(self, size: int) -> None:
        """A message is no longer needed. Any thread may say so."""
        with self._releasing:
            self._released_bytes += size
        if size > SMALL_MESSAGE or self._room:
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._released, size)

    def has_read_unbooked_since(self, tick: int) -> bool:
        return not self._booked and self._reading_since is not None and self._reading_since <= tick

    def close(self) -> None:
        self._is_closed = True
        self._intake.give_back(self._large)

    def _is_full(self) -> bool:
        held = self._read_bytes - self._released_bytes
        return held > 0 and held + self._expected > self._intake.share

    async def _wait_for_room(self) -> None:
        self._room = room = asyncio.Event()
        while self._is_full():
            await room.wait()
            room.clear()
        self._room = None

    def _released(self, size: int) -> None:
        if size > SMALL_MESSAGE and not self._is_closed:
            self._large -= size
            self._intake.give_back(size)
        if self._room:
            self._room.set()

    def _unbook(self) -> None:
        self._intake.give_back(self._booked)
        self._booked = 0
