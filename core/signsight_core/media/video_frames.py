"""Decoded video to upright frames with square pixels, the same in a client and a server."""

import threading
from typing import cast, overload

import av
import cv2
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter

from signsight_core.detection import Pixels, Size
from signsight_core.errors import FrameError
from signsight_core.media.pictures import check_size
from signsight_core.media.planes import Decoded, OnDevice, Planes, Standard
from signsight_core.media.video_format import (
    DECODER_OPTIONS,
    Orientation,
    VideoFormat,
    check_video_size,
)

_MOST_STRETCH = 16
_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
# By ITU-T H.273's numbers. 2 is "not stated", which FFmpeg's own conversion takes as BT.601.
_STANDARDS: dict[int, Standard] = {1: "bt709", 2: "bt601", 5: "bt601", 6: "bt601", 9: "bt2020"}


class _Converters(threading.local):
    def __init__(self) -> None:
        self.rgb = VideoReformatter()


_converters = _Converters()


@overload
def upright(frame: av.VideoFrame, orientation: Orientation) -> Pixels: ...
@overload
def upright(frame: av.VideoFrame, orientation: Orientation, *, planes: bool) -> Decoded: ...
def upright(frame: av.VideoFrame, orientation: Orientation, *, planes: bool = False) -> Decoded:
    """As RGB or, with `planes` and where they fit, as the decoder's own planes.

    Raises FrameError for a frame that is damaged, or too large once it is stretched.
    """
    size, turns = upright_size(frame, orientation), quarter_turns(orientation)
    width, (standard, full_range) = size[turns % 2], colours(frame)
    is_plain = width == frame.width and not (width % 2 or frame.height % 2)
    if planes and is_plain and standard and frame.format.name in ("yuv420p", "yuvj420p"):
        y, u, v = (_turned(_view(plane), turns) for plane in frame.planes)
        return Planes(y, u, v, standard, full_range)
    rgb = _converters.rgb.reformat(frame, width, frame.height, "rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(_turned(np.asarray(rgb, np.uint8), turns))


def upright_size(frame: av.VideoFrame, orientation: Orientation) -> Size:
    """Raises FrameError as `upright` does."""
    if frame.is_corrupt:
        raise FrameError("the frame is damaged")
    if not 1 / _MOST_STRETCH <= orientation.pixel_aspect <= _MOST_STRETCH:
        raise FrameError(f"a pixel aspect of {orientation.pixel_aspect:g} is not believable")
    width, height = round(frame.width * orientation.pixel_aspect), frame.height
    check_size(width, height)
    check_video_size(width, height)
    return Size(height, width) if quarter_turns(orientation) % 2 else Size(width, height)


def quarter_turns(orientation: Orientation) -> int:
    return round(orientation.rotation / 90) % 4


def colours(frame: av.VideoFrame) -> tuple[Standard | None, bool]:
    """Its standard, if that is a usual one, and whether its levels run from 0 to 255."""
    full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")
    return _STANDARDS.get(frame.colorspace), full_range


def _view(plane: VideoPlane) -> Pixels:
    buffer = cast(memoryview, plane)  # before Python 3.12, its stubs cannot say that it is one
    return np.ndarray((plane.height, plane.width), np.uint8, buffer, 0, (plane.line_size, 1))


def _turned(pixels: Pixels, turns: int) -> Pixels:
    return np.asarray(cv2.rotate(pixels, _TURNS[turns]), np.uint8) if turns else pixels


def damage(error: av.FFmpegError) -> FrameError:
    return FrameError(f"damaged video data: {error.strerror}")


class PacketDecoder:
    """Decodes packets that have left their container. A frame's `pts` is its packet's `tag`."""

    on_device = False
    """Whether its frames are on a GPU. That can change at any key frame."""

    def __init__(self, video: VideoFormat, hardware: HWAccel | None = None) -> None:
        context = av.CodecContext.create(video.codec, "r", hardware)
        assert isinstance(context, av.VideoCodecContext)
        context.options, context.extradata = dict(DECODER_OPTIONS), video.extradata or None
        context.thread_count = 1  # more would delay frames, and blame errors on later packets
        if video.matrix is not None:
            context.colorspace = min(video.matrix, 255)
        if video.full_range:
            context.color_range = ColorRange.JPEG
        self._context, self.format = context, video

    @property
    def reorder_depth(self) -> int:
        return self._context.reorder_depth

    def decode(self, data: bytes, tag: int) -> list[av.VideoFrame]:
        """The frames that are now due to be shown. Raises FrameError if this packet is bad."""
        if not data:  # FFmpeg would take it for the end
            raise FrameError("the packet is empty (0 bytes)")
        packet = av.Packet(len(data))  # a copy: decoders read past the end, into its padding
        packet.update(data)
        packet.pts = tag
        try:
            return self._context.decode(packet)
        except av.FFmpegError as error:
            check_video_size(self._context.width, self._context.height)
            raise damage(error) from error

    def picture(self, frame: av.VideoFrame) -> Decoded | OnDevice:
        """One of its frames, as a detector takes it. Raises FrameError as `upright` does."""
        return upright(frame, self.format.orientation, planes=True)

    def close(self) -> None:
        """Frees its frames, which can take long enough to matter to an event loop."""
        del self._context

    def drain(self) -> list[av.VideoFrame]:
        """The frames that it still holds. The next packet must be a key frame."""
        try:
            frames = self._context.decode(None)
        except av.FFmpegError:
            frames = []
        self._context.flush_buffers()
        return frames
