"""What a stream has sent and not had answered, for the sync and asyncio clients alike."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakSet

from signsight_client.connection import wire
from signsight_client.connection.retry import GIVEN_UP, MOST_LOSSES
from signsight_core.detection import PictureLike
from signsight_core.errors import FrameError
from signsight_core.frames import Frame, FrameResult, ModelInfo
from signsight_core.media.packets import Group, Packet, Track
from signsight_core.media.video_format import MAX_HELD_PACKETS
from signsight_proto import MAX_MESSAGE_BYTES
from signsight_proto.v1 import detection_pb2 as pb

_LEAST_STEP = 1e-3
# It is sent for a frame that cannot be, so that the error comes back in order.
_PLACEHOLDER = pb.DetectStreamRequest(frame=pb.Frame())


@dataclass(slots=True)
class Showing:
    """Numbers an unbroken run of packets in the order of their replies, which is of showing."""

    track: Track
    sent: int
    shown: int
    time: float = float("-inf")

    def place(self, frame: Frame) -> Frame:
        self.time = frame.time if frame.time > self.time else self.time + _LEAST_STEP
        self.shown += 1
        return Frame(frame.picture, self.time, frame.source, self.shown - 1)


@dataclass(slots=True, eq=False)
class _Entry:
    frame: Frame
    content: pb.DetectStreamRequest | Packet
    problem: str | None = None
    showing: Showing | None = None
    losses: int = 0
    """How many servers have gone down while they had it."""

    def give_up(self, problem: str) -> None:
        self.content, self.problem, self.losses = _PLACEHOLDER, problem, 0


class PendingFrames:
    """One thread may add frames while another takes replies and begins calls."""

    def __init__(self, in_flight: int, *, compress: bool) -> None:
        self._in_flight = self._window = in_flight
        self._compress = compress
        self._lock = threading.Lock()
        self._unanswered: dict[_Entry, None] = {}
        self._showing: Showing | None = None
        self._count = 0
        self._call = Call(self._unanswered)
        self._bad_groups: WeakSet[Group] = WeakSet()
        self.message_limit = MAX_MESSAGE_BYTES
        """The server's."""
        self.has_ended = False
        """Whether the source has."""
        self.failure: BaseException | None = None
        """What the caller's own source raised. gRPC would only log it."""

    @property
    def waiting(self) -> int:
        return len(self._unanswered)

    @property
    def is_full(self) -> bool:
        return len(self._unanswered) >= self._window

    def add(self, item: Frame | PictureLike) -> None:
        entry = self._entry(as_frame(item, self._count))
        self._count += 1
        # A decoder answers nothing until it has the packets that follow.
        self._window = self._in_flight + (MAX_HELD_PACKETS if entry.showing else 0)
        with self._lock:
            if self._bad_groups:
                self._avoid_bad_groups(entry)
            self._unanswered[entry] = None
            self._call.unsent.append(entry)

    def begin(self) -> "Call":
        """A new call, which sends again whatever has had no reply."""
        with self._lock:
            self._call = Call(self._unanswered)
        return self._call

    def blame(self, call: "Call") -> bool:
        """Its server went down. Whether it had any frame that could be the cause."""
        with self._lock:
            suspects = [entry for entry in call.in_flight() if not entry.problem]
            for entry in suspects:
                # Packets go many at a time, so only losses with no progress between them count.
                is_fresh = entry.showing is not None and call.has_answered
                entry.losses = 1 if is_fresh else entry.losses + 1
                if entry.losses < MOST_LOSSES:
                    continue
                if isinstance(entry.content, Packet):
                    self._bad_groups.add(entry.content.group)
                else:
                    entry.give_up(GIVEN_UP)
            for entry in self._unanswered:
                self._avoid_bad_groups(entry)
        return bool(suspects)

    def _avoid_bad_groups(self, entry: _Entry) -> None:
        """A packet cannot be decoded without those before it, so all of its group is lost."""
        if isinstance(packet := entry.content, Packet):
            if packet.group in self._bad_groups:
                entry.give_up(f"{GIVEN_UP}, or another of its group")
            elif packet.before in self._bad_groups:
                entry.content = replace(packet, before=None)

    def _entry(self, frame: Frame) -> _Entry:
        limit = self.message_limit
        try:
            if not isinstance(packet := frame.picture, Packet):
                return _Entry(
                    frame, wire.frame_message(frame, compress=self._compress, limit=limit)
                )
            wire.check_length(len(packet.group[packet.index][0]), limit)
        except FrameError as error:
            return _Entry(frame, _PLACEHOLDER, str(error))
        run = self._showing
        if run is None or run.track is not packet.track or run.sent != frame.number:
            run = self._showing = Showing(packet.track, frame.number, frame.number)
        run.sent += 1
        return _Entry(frame, packet, showing=run)


class Call:
    """One try at a stream. It knows where its server's decoder stands."""

    def __init__(self, unanswered: dict[_Entry, None]) -> None:
        self._unanswered = unanswered
        self.unsent = deque(unanswered)
        self._sent: dict[int, _Entry] = {}
        self._count = 0
        self._track: Track | None = None
        self._showing: Showing | None = None
        self._next_packet = 0
        self._model: ModelInfo | None = None
        self._has_sent_suspect = False
        self.is_over = self.has_answered = False

    @property
    def can_send(self) -> bool:
        """A picture that was with a lost server goes alone, so that the next loss has one cause."""
        try:
            is_suspect = self._has_sent_suspect or self.unsent[0].losses > 0
        except IndexError:
            return False
        # After a packet nothing can wait for a reply, as the decoder may be holding that back.
        must_wait = is_suspect and self._sent and self._track is None
        return bool(self.unsent) and not must_wait

    def in_flight(self) -> list[_Entry]:
        return list(self._sent.values())

    def requests(self) -> Iterator[pb.DetectStreamRequest]:
        """As many as there are now."""
        while self.can_send:
            entry = self.unsent.popleft()
            self._has_sent_suspect = entry.losses > 0
            if isinstance(entry.content, Packet):
                *earlier, request = self._packets_up_to(entry.content, entry)
                self._count += len(earlier)
                yield from earlier
            else:
                request, self._track = entry.content, None
            self._sent[self._count] = entry
            self._count += 1
            yield request

    def result(self, reply: pb.DetectStreamResponse) -> FrameResult | None:
        """None for a packet that is no frame of the caller's."""
        if reply.HasField("model"):
            self._model = wire.to_model_info(reply.model)
        if (entry := self._sent.pop(reply.index, None)) is None:
            return None
        del self._unanswered[entry]
        self.has_answered = True
        if entry.problem:
            frame = entry.showing.place(entry.frame) if entry.showing else entry.frame
            return FrameResult(frame, error=entry.problem)
        if entry.showing is None:
            return wire.to_result(entry.frame, reply, self._model)
        if reply.skipped == pb.SKIP_REASON_NO_PICTURE:
            return None
        return wire.to_result(entry.showing.place(entry.frame), reply, self._model)

    def _packets_up_to(self, packet: Packet, entry: _Entry) -> Iterator[pb.DetectStreamRequest]:
        """This packet, after those that it needs and that this call has not carried."""
        group, start, video, time = packet.group, self._next_packet, None, entry.frame.time
        # Frames that follow a key frame may need the group before it. That group is left out only
        # where the caller left it out, as a live source does that has fallen behind.
        if self._track is not packet.track or self._showing is entry.showing:
            group = packet.before or group
        if self._track is not packet.track or not group.first <= start <= packet.index:
            start, video = group.first, packet.track.format
        for index in range(start, packet.index + 1):
            data, key = group[index]
            yield wire.packet_message(data, time, video, key=key, wanted=index == packet.index)
            video = None
        self._track, self._next_packet = packet.track, packet.index + 1
        self._showing = entry.showing


def as_frame(picture: Frame | PictureLike, number: int = 0) -> Frame:
    if isinstance(picture, Frame):
        return picture
    source = os.fspath(picture) if isinstance(picture, str | os.PathLike) else ""
    return Frame(picture, source=source, number=number)
