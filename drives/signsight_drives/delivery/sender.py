"""Stores events in the spool, and delivers them from a thread of its own."""

import json
import logging
import math
import random
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import get_args

from filelock import FileLock, Timeout

from signsight_core.text import counted
from signsight_drives.delivery.destination import Destination
from signsight_drives.delivery.link import Failed, Link, Refused, Unavailable
from signsight_drives.delivery.options import Outcome
from signsight_drives.delivery.spool import Entry, Spool, SpoolError

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 30
_POLL_SECONDS = 0.2  # for other processes' events
_HANG_UP_SECONDS = 10
_STOP_SECONDS = 2
_REPEAT_SECONDS = 60  # before the same warning is logged again


class Sender:
    """Of all the senders that share a spool, one delivers. Another takes over when it ends."""

    def __init__(self, destination: Destination) -> None:
        """Raises SpoolError."""
        self.destination = destination
        self.spool = Spool(destination.spool_file, destination.spool_bytes)
        self.outcomes: dict[Outcome, int] = dict.fromkeys(get_args(Outcome), 0)
        """What this sender has seen become of events."""
        self.backlog, self._counted_at = self.spool.backlog(), time.monotonic()
        """As it was a moment ago, for those who must not wait for the disk."""
        self._link = _link_to(destination)
        self._counting = threading.Lock()
        self._news, self._stop = threading.Event(), threading.Event()
        self._backoff = self._retry_at = 0.0
        self._is_outage = False
        """Whether every event waits for the retry, or only those that have failed."""
        self._asked_to_wait_until = 0.0
        self._warned: dict[str, float] = {}
        self._thread = threading.Thread(target=self._run, name="delivery", daemon=True)
        self._thread.start()

    def send(self, records: Iterable[Mapping[str, object]]) -> None:
        """Returns once they are on the disk. What cannot be kept is logged and counted."""
        lines = [json.dumps(record) for record in records]
        try:
            if dropped := self.spool.add(lines):
                self._warn("The spool is full, so its oldest events are dropped: see --spool-mib")
        except SpoolError as error:
            dropped = len(lines)
            self._warn(f"Events are lost: {error}")
        with self._counting:
            self.outcomes["dropped"] += dropped
        self._news.set()

    def stop(self) -> int:
        """As `close`, for a program that has been told to stop."""
        return self.close(_STOP_SECONDS, at_most=_STOP_SECONDS)

    def close(self, patience: float, *, at_most: float = math.inf) -> int:
        """Waits for the spool to empty, or for `patience` seconds in which no event leaves it.

        Returns how many are left for the next sender.
        """
        began = progressed = time.monotonic()
        self._backoff = self._retry_at = 0  # one more try now
        self._news.set()
        try:
            waiting = self.spool.backlog().waiting
            while waiting and time.monotonic() < min(progressed + patience, began + at_most):
                time.sleep(0.05)
                before, waiting = waiting, self.spool.backlog().waiting
                if waiting < before:
                    progressed = time.monotonic()
        finally:
            self._stop.set()
            self._news.set()
            self._thread.join(0.5)  # an event that is still on its way stays in the spool
            self.spool.close()
        if waiting:
            log.warning(
                "%s not yet delivered. The next run with the same --send, or `signsight send`, "
                "takes them from %s",
                counted(waiting, "event"),
                self.spool.path,
            )
        return waiting

    def _run(self) -> None:
        # The system frees this lock if the process is killed.
        turn = FileLock(self.spool.path.with_suffix(".lock"), timeout=0, mode=0o600)
        while not self._stop.is_set():
            try:
                self._count_backlog()
                with suppress(Timeout), turn:
                    self._deliver_until_stopped()
            except Exception as error:
                if not self._stop.is_set():
                    # Only our own messages are known to hold no credentials.
                    cause = error if isinstance(error, SpoolError) else type(error).__name__
                    self._warn(f"Delivery has paused: {cause}")
                    self._stop.wait(5)
            self._stop.wait(_POLL_SECONDS)

    def _deliver_until_stopped(self) -> None:
        last_used = time.monotonic()
        try:
            while not self._stop.is_set():
                self._news.clear()
                self._count_backlog()
                entry, now = self.spool.next(), time.monotonic()
                if entry and now >= self._due(entry):
                    self._deliver(entry)
                    last_used = time.monotonic()
                    continue
                if now - last_used > _HANG_UP_SECONDS:  # before a router forgets the connection
                    self._link.close()
                self._news.wait(_POLL_SECONDS)
        finally:
            self._link.close()

    def _due(self, entry: Entry) -> float:
        backs_off = self._is_outage or entry.failures > 0
        return max(self._asked_to_wait_until, self._retry_at if backs_off else 0)

    def _deliver(self, entry: Entry) -> None:
        origin, self._is_outage = self.destination.origin, False
        try:
            self._link.send(entry.line.encode())
        except Refused as error:
            self._warn(
                f"{origin} refuses an event, which is set aside in {self.spool.path}: {error}"
            )
            self.outcomes["set_aside"] += 1
            self.spool.set_aside(entry, str(error))
        except (Failed, Unavailable) as error:
            self._warn(f"Events for {origin} wait in the spool: {error}")
            self._backoff = min(2 * self._backoff or FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
            # Spread, so that a fleet does not come back all at once.
            self._retry_at = time.monotonic() + self._backoff * random.uniform(0.5, 1)
            if isinstance(error, Unavailable):
                self._is_outage = True
                self._asked_to_wait_until = time.monotonic() + error.retry_after
            else:
                self.spool.postpone(entry)
        else:
            self._backoff = self._retry_at = 0
            self.outcomes["delivered"] += 1
            self.spool.remove(entry)

    def _count_backlog(self) -> None:
        if (now := time.monotonic()) > self._counted_at + 1:
            self.backlog, self._counted_at = self.spool.backlog(), now

    def _warn(self, text: str) -> None:
        now = time.monotonic()
        with self._counting:
            self._warned = {t: at for t, at in self._warned.items() if at > now - _REPEAT_SECONDS}
            if text in self._warned:
                return
            self._warned[text] = now
        log.warning("%s", text)


def _link_to(destination: Destination) -> Link:
    if destination.scheme.startswith("mqtt"):
        from signsight_drives.delivery.mqtt import Broker

        return Broker(destination)
    from signsight_drives.delivery.webhook import Webhook

    return Webhook(destination)
