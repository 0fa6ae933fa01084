"""H.264 in MP4 that browsers play, with each frame at its own time."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from signsight_core.detection import Pixels
from signsight_core.media.resampling import resize

TICKS = 90_000
_BT709 = 1
ENCODER = {"crf": "21", "preset": "veryfast", "bf": "0"}
# In fragments of a second while it grows, so that it plays after a crash or a power cut. Closing
# makes it an ordinary MP4.
_MUXER = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}


class VideoWriter:
    def __init__(self, path: Path, comment: str = "") -> None:
        self._container = av.open(str(path.absolute()), "w", format="mp4", options=_MUXER)
        if comment:
            self._container.metadata["comment"] = comment
        self._stream: av.VideoStream | None = None
        self._converter = VideoReformatter()
        self._last_tick, self._last_gap = -1, TICKS // 25

    def write(self, picture: Pixels, time: float) -> None:
        stream = self._stream or self._start(picture)
        codec = stream.codec_context
        frame = to_yuv(_fit(picture, codec.width, codec.height), self._converter)
        tick = max(self._last_tick + 1, round(time * TICKS))
        if self._last_tick >= 0:
            self._last_gap = tick - self._last_tick
        frame.pts, frame.time_base, self._last_tick = tick, Fraction(1, TICKS), tick
        self._mux(stream, frame)

    def close(self) -> None:
        with self._container:
            if self._stream:
                self._mux(self._stream, None)

    def _start(self, picture: Pixels) -> av.VideoStream:
        self._stream = stream = self._container.add_stream("libx264", options=ENCODER)
        codec = stream.codec_context
        # Browsers want 4:2:0, which wants even sides.
        codec.height, codec.width = (side + side % 2 for side in picture.shape[:2])
        codec.pix_fmt = "yuv420p"
        codec.thread_type = "AUTO"  # whole frames, so that drawing need not wait for the encoder
        stream.time_base = codec.time_base = Fraction(1, TICKS)
        tag_colours(codec)
        return stream

    def _mux(self, stream: av.VideoStream, frame: av.VideoFrame | None) -> None:
        for packet in stream.encode(frame):
            packet.duration = self._last_gap  # only the last one's is used: it ends the video
            self._container.mux(packet)


def to_yuv(picture: Pixels, converter: VideoReformatter, layout: str = "yuv420p") -> av.VideoFrame:
    return converter.reformat(
        av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), "rgb24"),
        format=layout,
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        threads=1,
    )


def tag_colours(codec: av.VideoCodecContext) -> None:
    """Say what `to_yuv` makes."""
    codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
    codec.color_range = ColorRange.MPEG


def _fit(picture: Pixels, width: int, height: int) -> Pixels:
    """Pad to the video's size. A source that changes size midway is scaled, in proportion."""
    tall, wide = picture.shape[:2]
    if (wide, tall) == (width, height):
        return picture
    if not (0 <= width - wide <= 1 and 0 <= height - tall <= 1):
        scale = min(width / wide, height / tall)
        wide, tall = max(1, int(wide * scale)), max(1, int(tall * scale))
        picture = resize(picture, wide, tall)
    padded = cv2.copyMakeBorder(picture, 0, height - tall, 0, width - wide, cv2.BORDER_CONSTANT)
    return np.asarray(padded, np.uint8)
