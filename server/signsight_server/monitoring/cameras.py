"""The cameras that have called lately, and how each is doing. Metrics never name one."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from signsight_drives.health import Health

MOST_CAMERAS = 4096
FORGET_SECONDS = 3600.0
SILENT_SECONDS = 5.0

_RATE_SECONDS = 2.0  # over which a frame's weight in the rate fades


class CameraStatus(NamedTuple):
    name: str
    health: Health
    frame_rate: float
    last_contact: float
    """In POSIX seconds."""
    is_connected: bool


@dataclass(slots=True)
class Contact:
    """What has been heard of one camera. Its times are monotonic."""

    calls: int = 0
    heard: float = field(default_factory=time.monotonic)
    examined: float = -math.inf
    health: Health = "silent"
    frames: float = 0
    """A count that fades."""
    counting_since: float = 0

    def note_frame(self, health: Health, *, was_examined: bool) -> None:
        self.heard = now = time.monotonic()
        if was_examined:
            if now - self.examined > SILENT_SECONDS:
                self.frames, self.counting_since = 0, now
            self.frames, self.examined, self.health = self._frames_at(now) + 1, now, health

    def status(self, name: str) -> CameraStatus:
        now = time.monotonic()
        is_silent = now - self.examined > SILENT_SECONDS
        return CameraStatus(
            name,
            health="silent" if is_silent else self.health,
            frame_rate=0 if is_silent else self._rate_at(now),
            last_contact=time.time() - (now - self.heard),
            is_connected=self.calls > 0,
        )

    def _rate_at(self, now: float) -> float:
        counted = max(1, now - self.counting_since)
        return self._frames_at(now) / (_RATE_SECONDS * (1 - math.exp(-counted / _RATE_SECONDS)))

    def _frames_at(self, now: float) -> float:
        return self.frames * math.exp((self.examined - now) / _RATE_SECONDS)


class Cameras(Collector):
    """One process's. The event loop changes it, and any thread may read it."""

    def __init__(self) -> None:
        self._contacts: dict[str, Contact] = {}
        self.ask_supervisor: Callable[[], list[CameraStatus]] | None = None
        """Gives every process's cameras, where there are several."""
        self._asking = ThreadPoolExecutor(1, "signsight-cameras")

    @contextmanager
    def call(self, name: str) -> Iterator[Contact]:
        contacts = self._contacts
        if name not in contacts and len(contacts) >= MOST_CAMERAS:
            gone = (other for other, contact in contacts.items() if not contact.calls)
            if oldest := min(gone, key=lambda other: contacts[other].heard, default=None):
                del contacts[oldest]
        contact = contacts.setdefault(name, Contact())
        contact.calls, contact.heard = contact.calls + 1, time.monotonic()
        try:
            yield contact
        finally:
            contact.calls -= 1

    def here(self) -> list[CameraStatus]:
        since = time.monotonic() - FORGET_SECONDS
        contacts = self._contacts.copy().items()
        return [each.status(name) for name, each in contacts if each.calls or each.heard > since]

    async def everywhere(self) -> list[CameraStatus]:
        if self.ask_supervisor is None:
            return merge_cameras(self.here())
        return await asyncio.get_running_loop().run_in_executor(self._asking, self.ask_supervisor)

    def collect(self) -> list[Metric]:
        # A supervisor counts for all of its processes, or a camera that moved would count twice.
        return [] if self.ask_supervisor else camera_gauges(self.here())


def merge_cameras(statuses: Iterable[CameraStatus]) -> list[CameraStatus]:
    """The newest word of each camera, in order of name."""
    newest: dict[str, CameraStatus] = {}
    for status in sorted(statuses, key=lambda status: status.last_contact, reverse=True):
        if len(newest) < MOST_CAMERAS:
            newest.setdefault(status.name, status)
    return sorted(newest.values())


def camera_gauges(statuses: list[CameraStatus]) -> list[Metric]:
    by_state = GaugeMetricFamily(
        "signsight_cameras", "Cameras heard from in the last hour, by health.", labels=["state"]
    )
    counts = Counter(status.health for status in statuses)
    for health in get_args(Health):
        by_state.add_metric([health], counts[health])
    stalled = sum(status.is_connected and status.health == "silent" for status in statuses)
    text = "Cameras that are silent although they have a call open."
    return [by_state, GaugeMetricFamily("signsight_stalled_cameras", text, stalled)]
