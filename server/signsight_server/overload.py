"""What gives way when more frames come than can be examined. All of that policy is here.

1. Workers serve the stream that has had least (`Turns`).
2. A lossless stream has a window of frames in hand, and is not read past it (`Windows`).
3. A live stream's newest frame replaces those that wait, unless few wait and batches are quick
   (`Windows.burst`).
4. Live video is decoded in full for as long as the decoders can keep up. When they cannot, a
   stream decodes a frame only once its last has been examined (`DecodingLoad`).
5. Live video whose packets have waited too long skips to its next key frame (`Pace`).
"""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count

from signsight_core.media.video_format import MAX_HELD_PACKETS

STALE_SECONDS = 0.15
"""A live packet that has waited this long is not worth decoding."""
CREDIT = 64
"""The turns that a live stream can save up.

Video spends them after each key frame. With few, cameras whose key frames come together would
all seem equally in need, and all fall behind at once.
"""
TURN_PACKETS = 8
"""What a decoding thread does for one stream before it looks to the others."""

_CREDIT_FOR_A_LOSS = 4  # others can have several turns between two frames of a slow camera
_CPU_BATCH_SECONDS = 0.03
_QUICK_BATCH_SECONDS = 0.015  # with longer, a fast camera could fill its window and fall behind
_LOAD_SECONDS = 0.5
_LONGEST_EXCUSE = 0.5  # a GPU opens about 12 decoders a second, so a crowd waits far longer


@dataclass(slots=True)
class _Account:
    rank: int
    ticket: int
    """Among equal ranks, it puts the longest unserved first."""
    credit: int
    """How far it may stay behind the highest rank."""


class Turns:
    """Fair queueing. A stream's rank counts its turns, and the lowest rank goes first.

    Only lost frames earn credit. If resting did, a crowd that came back from a pause would
    starve the cameras that had kept going.
    """

    def __init__(self) -> None:
        self._accounts: dict[Hashable, _Account] = {}
        self._tickets = count()
        self._latest = self._highest = 0

    def rank(self, stream: Hashable) -> int:
        account = self._accounts.get(stream)
        return account.rank if account else self._latest

    def join(self, stream: Hashable, *, live: bool) -> tuple[int, int]:
        """Its place in the line. A new stream is level with the one that was served last."""
        if (account := self._accounts.get(stream)) is None:
            credit = self._highest - self._latest
            account = self._accounts[stream] = _Account(self._latest, next(self._tickets), credit)
        if not live:  # a file saves nothing up, as it would spend it all while the cameras wait
            account.rank = max(account.rank, self._latest - 1)
        # From before it gives up its unused turns, so that a slow camera goes ahead of the busy.
        place = account.rank, account.ticket
        if live:
            self._earn(account, 1)  # only the turn that this frame will spend
        return place

    def lose_frame(self, stream: Hashable) -> None:
        if account := self._accounts.get(stream):
            self._earn(account, _CREDIT_FOR_A_LOSS)

    def serve(self, stream: Hashable) -> None:
        account = self._accounts[stream]
        self._latest = account.rank = account.rank + 1
        account.ticket, account.credit = next(self._tickets), max(0, account.credit - 1)
        self._highest = max(self._highest, account.rank)

    def forget(self, stream: Hashable) -> None:
        self._accounts.pop(stream, None)

    def _earn(self, account: _Account, turns: int) -> None:
        account.credit = min(account.credit + turns, CREDIT, self._highest - account.rank)
        account.rank = self._highest - account.credit


def cpu_batch(seconds_a_frame: float, load: "DecodingLoad") -> int:
    """A CPU gains little from a batch, and each frame waits for all of it."""
    return 1 if load.is_too_high else max(1, int(_CPU_BATCH_SECONDS / seconds_a_frame))


@dataclass(frozen=True)
class Windows:
    """How many frames may be in hand."""

    workers: int
    max_batch: int

    def unanswered(self, *, live: bool, video: bool) -> int:
        if live:
            return 256  # it must be read to be fresh, so this only bounds replies that nobody takes
        return self._busy + (MAX_HELD_PACKETS + TURN_PACKETS if video else 0)

    def decoded(self, *, live: bool, affordable: int) -> int:
        """Of video frames, which are large. `affordable` is how many its memory would hold."""
        if live:  # one with each worker, one that waits, and the one that replaces it
            return max(3, min(self.workers + 2, affordable))
        return max(2, min(self._busy, affordable))

    def burst(self, seconds_a_batch: float) -> int:
        """Waiting, of all streams. After any hiccup, a camera's frames come several at once."""
        return self._busy if seconds_a_batch < _QUICK_BATCH_SECONDS else 0

    @property
    def _busy(self) -> int:
        """What it takes for one stream to keep every worker busy."""
        return 2 * self.workers * self.max_batch


class DecodingLoad:
    """Whether the live streams send more packets than their threads can decode.

    If so, a frame that is decoded and then replaced has cost another stream its turn.
    """

    def __init__(self, threads: int) -> None:
        self._too_high_until = 0.0
        self._threads = threads
        self._begin(time.perf_counter())

    @property
    def is_too_high(self) -> bool:
        return self._too_high_until > 0 and time.perf_counter() < self._too_high_until

    def offer(self, now: float) -> None:
        self._offered += 1
        if now - self._since > _LOAD_SECONDS:
            if self._decoded:
                needed = self._offered * self._seconds / self._decoded
                is_too_high = needed > self._threads * (now - self._since)
                self._too_high_until = now + 4 * _LOAD_SECONDS if is_too_high else 0
            self._begin(now)

    def record(self, seconds: float) -> None:
        """Without a lock: a count that is lost now and then does not move the mean."""
        self._decoded += 1
        self._seconds += seconds

    def _begin(self, now: float) -> None:
        self._since, self._offered, self._decoded, self._seconds = now, 0, 0, 0.0


class Pace:
    """Whether one live video keeps up."""

    def __init__(self) -> None:
        self.is_behind = False
        self._turns = 0
        self._excuse = self._excused_until = 0.0

    def excuse(self, seconds: float) -> None:
        """Opening a decoder has held the packets up. They get as long again to catch up."""
        self._excuse = seconds = min(seconds, _LONGEST_EXCUSE)
        self._excused_until = time.perf_counter() + seconds + STALE_SECONDS

    def skips(self, arrived: float, *, key: bool) -> bool:
        if self.is_behind and not key:
            return True
        now = time.perf_counter()
        return now - arrived > STALE_SECONDS + (self._excuse if now < self._excused_until else 0)

    def count_turn(self) -> None:
        """A frame has joined the line for a worker, and taken no other's place."""
        self._turns += 1

    def drops_waiting_frame(self, *, is_next: bool) -> bool:
        """Asked while it is behind, when nothing newer will come to replace that frame.

        It stays only if it is next in line, and all that the stream gets before its key frame.
        """
        turns, self._turns = self._turns, 0
        return turns > 1 or not is_next
