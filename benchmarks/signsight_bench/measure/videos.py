"""Videos in the forms that cameras send, and their frames as a detector takes them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import av
import cv2
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace

from signsight_bench.measure.load import CAMERA_RATE
from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.media.planes import Decoded, OnDevice
from signsight_core.media.video_format import Orientation, VideoFormat
from signsight_core.media.video_frames import quarter_turns
from signsight_models.detector import Detector

_AS_STORED = Orientation()
_Encode = Callable[[av.VideoFrame | None], Iterable["av.Packet[Any]"]]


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
    quality: Mapping[str, str] = field(default_factory=lambda: {"preset": "superfast", "crf": "20"})

    @property
    def format(self) -> VideoFormat:
        return VideoFormat(self.codec, orientation=self.orientation)

    def encode(self, pictures: Iterable[Pixels]) -> list[bytes]:
        codec = av.CodecContext.create(self._library, "w")
        packets = self._packets(codec, codec.encode, map(self.frame, pictures))
        return list(map(bytes, packets))

    def write(self, path: Path, frames: Iterable[av.VideoFrame]) -> Path:
        with av.open(str(path), "w") as container:
            stream = container.add_stream(self._library, CAMERA_RATE)
            stream.codec_context.thread_type = "AUTO"
            for packet in self._packets(stream.codec_context, stream.encode, frames):
                container.mux(packet)
        return path

    def frame(self, picture: Pixels) -> av.VideoFrame:
        stored = np.rot90(cv2.resize(picture, self.size), -quarter_turns(self.orientation))
        return av.VideoFrame.from_ndarray(stored.astype(np.uint8, order="C"), "rgb24").reformat(
            format=self.layout, dst_colorspace=self.colours, dst_color_range=self.levels
        )

    @property
    def _library(self) -> Literal["libx264", "libx265"]:
        return "libx264" if self.codec == "h264" else "libx265"

    def _packets(
        self, codec: av.VideoCodecContext, encode: _Encode, frames: Iterable[av.VideoFrame]
    ) -> Iterator["av.Packet[Any]"]:
        codec.width, codec.height = self.size[:: -1 if quarter_turns(self.orientation) % 2 else 1]
        codec.pix_fmt, codec.time_base = self.layout, Fraction(1, CAMERA_RATE)
        codec.colorspace, codec.color_range = self.colours, self.levels
        settings = self.settings + (":log-level=none" if self.codec == "hevc" else "")
        codec.options = {**self.quality, f"{self._library[3:]}-params": settings}
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = number, codec.time_base
            frame.pict_type = PictureType.NONE  # the encoder picks its key frames
            yield from encode(frame)
        yield from encode(None)


def decode_file(path: Path) -> Iterator[av.VideoFrame]:
    """With the same FFmpeg as `detect`, on every core, and with no conversion."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        yield from container.decode(video=0)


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
