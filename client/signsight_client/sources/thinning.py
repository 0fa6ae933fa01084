"""Fits one video's decoded frames to a thin link: fewer of them, and fewer bits for each."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import av
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.frames import Frame
from signsight_core.media.packets import Track
from signsight_core.media.video_format import VideoFormat
from signsight_core.media.video_writer import TICKS, tag_colours, to_yuv

_KEY_SECONDS = 2
_JITTER_SECONDS = 0.005  # so that 30 frames/s asked of a camera that gives 30 drops none
# force-cfr=0 has the bit rate follow the frames' own times, for one frame's delay.
_ENCODER = {
    "crf": "20",
    "preset": "veryfast",
    "tune": "zerolatency",
    "forced-idr": "1",
    "x264-params": "force-cfr=0:keyint=infinite:scenecut=0",
}


def limit_rate(frames: Iterable[Frame], max_fps: float) -> Iterator[Frame]:
    """Those that are kept keep their numbers and times."""
    due, interval = float("-inf"), 1 / max_fps
    for frame in frames:
        if isinstance(frame.picture, FrameError):
            yield frame
        elif frame.time >= due - _JITTER_SECONDS:
            due = (due if frame.time < due + interval else frame.time) + interval
            yield frame


def compress(frames: Iterable[Frame], max_kbits: int | None = None) -> Iterator[Frame]:
    """As H.264 packets. Any stretch takes at most `max_kbits` a second, and one second's more."""
    encoder = None
    for frame in frames:
        pixels = None if isinstance(frame.picture, FrameError) else frame.pixels()
        if encoder and (pixels is None or pixels.shape != encoder.shape):
            yield from encoder.finish()
            encoder = None
        if pixels is None:
            yield frame
        else:
            encoder = encoder or _Encoder(pixels, max_kbits)
            yield from encoder.encode(frame, pixels)
    if encoder:
        yield from encoder.finish()


class _Encoder:
    def __init__(self, like: Pixels, max_kbits: int | None) -> None:
        self.shape = like.shape
        self._codec = codec = av.CodecContext.create("libx264", "w")
        codec.height, codec.width = like.shape[:2]
        codec.pix_fmt = self._layout = (
            "yuv444p" if codec.height % 2 + codec.width % 2 else "yuv420p"
        )
        codec.time_base = Fraction(1, TICKS)
        cap = {"maxrate": f"{max_kbits}k", "bufsize": f"{max_kbits}k"} if max_kbits else {}
        codec.options = _ENCODER | cap
        tag_colours(codec)
        self._converter = VideoReformatter()
        self._track = Track(VideoFormat("h264"))
        self._inside: deque[Frame] = deque()
        self._last_tick, self._key_due = -1, float("-inf")

    def encode(self, frame: Frame, pixels: Pixels) -> Iterator[Frame]:
        picture = to_yuv(pixels, self._converter, self._layout)
        picture.pts = self._last_tick = max(self._last_tick + 1, round(frame.time * TICKS))
        if frame.time >= self._key_due:
            picture.pict_type, self._key_due = PictureType.I, frame.time + _KEY_SECONDS
        self._inside.append(frame)
        return self._frames(picture)

    def finish(self) -> Iterator[Frame]:
        return self._frames(None)

    def _frames(self, picture: av.VideoFrame | None) -> Iterator[Frame]:
        for packet in self._codec.encode(picture):
            frame = self._inside.popleft()
            yield replace(
                frame, picture=self._track.add(bytes(packet), packet.is_keyframe, frame.time)
            )
