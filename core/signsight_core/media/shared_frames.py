"""Hands a private server's decoded frames to the client in its process, which draws on them."""

import threading
from collections import deque
from dataclasses import replace

import av

from signsight_core.frames import FrameResult
from signsight_core.media.packets import Packet
from signsight_core.media.video_format import MAX_HELD_PACKETS, VideoFormat
from signsight_core.media.video_frames import PacketDecoder, upright

_MOST_FRAMES = 2 * MAX_HELD_PACKETS  # more than a client leaves unanswered


class SharedFrames:
    """For one stream. Both sides meet frames in the order of showing, and know their packets."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._frames: deque[tuple[bytes, av.VideoFrame]] = deque(maxlen=_MOST_FRAMES)

    def open_decoder(self, video: VideoFormat) -> PacketDecoder:
        return _SharingDecoder(video, self)

    def put(self, data: bytes, frame: av.VideoFrame) -> None:
        with self._lock:
            self._frames.append((data, frame))

    def with_pixels(self, result: FrameResult) -> FrameResult:
        """Its packet gives way to the server's frame. Without one, it is decoded on demand."""
        if not isinstance(packet := result.frame.picture, Packet):
            return result
        frame = self._take(packet.group[packet.index][0])
        if frame is None or result.error or result.skipped:
            return result
        pixels = upright(frame, packet.track.format.orientation)
        return replace(result, frame=replace(result.frame, picture=pixels))

    def _take(self, data: bytes) -> av.VideoFrame | None:
        """Drops the frames ahead of it, which no result will ask for."""
        with self._lock:
            if any(data == known for known, _ in self._frames):
                while (oldest := self._frames.popleft())[0] != data:
                    pass
                return oldest[1]
        return None


class _SharingDecoder(PacketDecoder):
    def __init__(self, video: VideoFormat, shared: SharedFrames) -> None:
        super().__init__(video)
        self._shared = shared
        self._packets: dict[int | None, bytes] = {}

    def decode(self, data: bytes, tag: int) -> list[av.VideoFrame]:
        self._packets.pop(tag - _MOST_FRAMES, None)  # it gave no frame
        self._packets[tag] = data
        return self._share(super().decode(data, tag))

    def drain(self) -> list[av.VideoFrame]:
        return self._share(super().drain())

    def _share(self, frames: list[av.VideoFrame]) -> list[av.VideoFrame]:
        for frame in frames:
            if data := self._packets.pop(frame.pts, None):
                self._shared.put(data, frame)
        return frames
