"""Video frames that stay compressed: a server decodes them, and a client only if it must look."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.media.video_format import MAX_HELD_PACKETS, VideoFormat

if TYPE_CHECKING:
    import av

    from signsight_core.media.video_frames import PacketDecoder

_MOST_GROUP_BYTES = 64 * 2**20
_KEPT_FRAMES = 4


@dataclass(eq=False)
class Group:
    """A key frame's packets, and the next group's first few, which push out its last frames."""

    first: int
    """The index in its track of `packets[0]`."""
    packets: list[tuple[bytes, bool]] = field(default_factory=list)
    """Each one's data, and whether it is a key frame."""
    size: int = 0

    def __getitem__(self, index: int) -> tuple[bytes, bool]:
        return self.packets[index - self.first]


@dataclass(frozen=True, slots=True, eq=False)
class Packet:
    """One compressed frame, which keeps alive what it takes to decode it and no more."""

    track: "Track"
    index: int
    group: Group
    before: Group | None
    """For a key frame: frames that are stored after it, but shown before it, need this group."""

    @property
    def is_key(self) -> bool:
        return self.group[self.index][1]


class Track:
    """One video's packets, in decoding order."""

    def __init__(self, video: VideoFormat) -> None:
        self.format = video
        self._count, self._key_time = 0, 0.0
        self._group = Group(0)
        self._previous: Group | None = None
        self._player = _Player(video)

    def add(self, data: bytes, key: bool, time: float) -> Packet:
        index, self._count = self._count, self._count + 1
        if index and (key or self._group.size > _MOST_GROUP_BYTES):
            self._previous, self._group, self._key_time = self._group, Group(index), time
        elif index - self._group.first > MAX_HELD_PACKETS:
            self._previous = None
        for group in filter(None, (self._group, self._previous)):
            group.packets.append((data, key))
            group.size += len(data)
        if self._previous and time < self._key_time:
            return Packet(self, index, self._previous, None)
        return Packet(self, index, self._group, self._previous if key else None)

    def pixels(self, packet: Packet) -> Pixels:
        """Quickest when frames are asked for in the order of showing."""
        from signsight_core.media.video_frames import upright

        with self._player.lock:
            return upright(self._player.frame(packet.group, packet.index), self.format.orientation)


class _Player:
    def __init__(self, video: VideoFormat) -> None:
        self.lock = threading.Lock()
        self._format = video
        self._decoder: PacketDecoder | None = None
        self._began = self._next = -1
        self._held: set[int] = set()
        self._shown: dict[int | None, av.VideoFrame] = {}

    def frame(self, group: Group, index: int) -> "av.VideoFrame":
        if index not in self._shown:
            self._play_to(group, index)
        if index not in self._shown:
            raise FrameError("the frame cannot be decoded")
        return self._shown[index]

    def _play_to(self, group: Group, index: int) -> None:
        decoder = self._decoder = self._decoder or self._open()
        is_ahead = group.first <= self._next <= index or index in self._held
        if not is_ahead or self._began > group.first:
            decoder.drain()
            self._began, self._next, self._held = group.first, group.first, set()
        while index not in self._shown:
            frames, is_last = [], self._next >= group.first + len(group.packets)
            if is_last:
                frames, self._next, self._held = decoder.drain(), -1, set()
            else:
                with suppress(FrameError):  # it shows when that frame is asked for
                    frames = decoder.decode(group[self._next][0], self._next)
                self._held.discard(self._next - MAX_HELD_PACKETS)
                self._held.add(self._next)
                self._next += 1
            recent = list(self._shown.items())[-_KEPT_FRAMES:]
            self._shown = dict(recent) | {frame.pts: frame for frame in frames}
            self._held -= self._shown.keys()
            if is_last:
                return

    def _open(self) -> "PacketDecoder":
        from signsight_core.media.video_frames import PacketDecoder

        return PacketDecoder(self._format)
