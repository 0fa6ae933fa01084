"""Short videos in the forms that cameras send, and their frames as a detector takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.media.planes import Decoded, OnDevice
from signsight_core.media.video_format import Orientation, VideoFormat
from signsight_models.detector import Detector

_AS_STORED = Orientation()


@dataclass(frozen=True)
class Form:
    codec: str = "h264"
    layout: str = "yuv420p"
    size: tuple[int, int] = 1280, 720
    """As stored, before any rotation."""
    colours: Colorspace = Colorspace.ITU709
    levels: ColorRange = ColorRange.MPEG
    orientation: Orientation = _AS_STORED
    settings: str = "bframes=0"

    @property
    def format(self) -> VideoFormat:
        return VideoFormat(self.codec, orientation=self.orientation)

    def encode(self, pictures: Sequence[Pixels]) -> list[bytes]:
        encoder = "x264" if self.codec == "h264" else "x265"
        codec = av.CodecContext.create(f"lib{encoder}", "w")
        assert isinstance(codec, av.VideoCodecContext)
        turns = self.orientation.rotation // 90
        codec.width, codec.height = self.size[::-1] if turns % 2 else self.size
        codec.pix_fmt, codec.time_base = self.layout, Fraction(1, 30)
        codec.colorspace, codec.color_range = self.colours, self.levels
        settings = self.settings + (":log-level=none" if encoder == "x265" else "")
        codec.options = {"preset": "superfast", "crf": "20", f"{encoder}-params": settings}
        packets = []
        for number, picture in enumerate(pictures):
            stored = np.ascontiguousarray(np.rot90(cv2.resize(picture, self.size), -turns))
            frame = av.VideoFrame.from_ndarray(stored.astype(np.uint8), "rgb24").reformat(
                format=self.layout, dst_colorspace=self.colours, dst_color_range=self.levels
            )
            frame.pts = number
            packets += codec.encode(frame)
        return [bytes(packet) for packet in (*packets, *codec.encode(None))]


def decode(
    detector: Detector, form: Form, packets: Sequence[bytes]
) -> Iterator[Decoded | OnDevice]:
    """With the detector's own decoder. What is refused is left out."""
    decoder = detector.video_decoder()(form.format)
    for number, packet in enumerate([*packets, None]):
        try:
            frames = decoder.drain() if packet is None else decoder.decode(packet, number)
            yield from map(decoder.picture, frames)
        except FrameError:
            continue
    decoder.close()
