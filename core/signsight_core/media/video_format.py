"""What a decoder must be told of a video, and how large its frames may be."""

from dataclasses import dataclass

from signsight_core.errors import FrameTooLargeError

MAX_VIDEO_PIXELS = 40_000_000  # past 8K. Less than a picture's, as a decoder keeps up to 16 frames
DECODER_OPTIONS = {"max_pixels": str(MAX_VIDEO_PIXELS)}
MAX_HELD_PACKETS = 32
"""A video packet is answered before more than this many later ones have been decoded."""


@dataclass(frozen=True, slots=True)
class Orientation:
    """How a video's frames are stored."""

    rotation: int = 0
    """Degrees anticlockwise that turn them upright."""
    pixel_aspect: float = 1


@dataclass(frozen=True, slots=True)
class VideoFormat:
    codec: str
    """As FFmpeg names it."""
    extradata: bytes = b""
    orientation: Orientation = Orientation()
    matrix: int | None = None
    full_range: bool = False
    """These two are for video that does not state its own."""


def check_video_size(width: int, height: int) -> None:
    """A size that is not known yet is 0x0, and passes."""
    if width * height > MAX_VIDEO_PIXELS:
        raise FrameTooLargeError(
            f"too large: {width}x{height} is past the limit of "
            f"{MAX_VIDEO_PIXELS // 10**6} megapixels for video"
        )
