"""How large a video's frames may be. Apart from the decoding, for a server that has no PyAV."""

from signsight_models.errors import FrameTooLargeError

MAX_VIDEO_PIXELS = 40_000_000  # past 8K. Less than a picture's, as a decoder keeps up to 16 frames
DECODER_OPTIONS = {"max_pixels": str(MAX_VIDEO_PIXELS)}


def check_video_size(width: int, height: int) -> None:
    """A size that is not known yet is 0x0, and passes."""
    if width * height > MAX_VIDEO_PIXELS:
        raise FrameTooLargeError(
            f"too large: {width}x{height} is past the limit of "
            f"{MAX_VIDEO_PIXELS // 10**6} megapixels for video"
        )
