"""Picture files to upright RGB pixels, and back to JPEG."""

import io
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from signsight_core.detection import PictureLike, Pixels
from signsight_core.errors import FrameError, FrameTooLargeError

try:
    import simplejpeg
except ModuleNotFoundError:  # `benchmarks/gpu_check` runs where nothing can be installed
    simplejpeg = None

MAX_PIXELS = 80_000_000
MAX_SIDE = 32_000  # OpenCV's warps address pixels with 16 bits
PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm"})
# Not `Image.open`: it offers untrusted bytes to rarely used decoders, and Ultralytics replaces it
# with one that tries to install a package whenever a file is bad.
_OPENERS: dict[type[ImageFile], tuple[bytes, ...]] = {
    JpegImageFile: (b"\xff\xd8",),
    PngImageFile: (b"\x89PNG",),
    WebPImageFile: (b"RIFF",),
    BmpImageFile: (b"BM",),
    TiffImageFile: (b"II*\0", b"MM\0*"),
    PpmImageFile: (b"P5", b"P6"),
}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError)
_REAL_DAMAGE = re.compile("[Pp]remature end|bad Huffman|bad arithmetic|instead of RST")
_ORIENTATION_TAG = 0x0112


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise FrameError(f"a frame of {width}x{height} has no pixels")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise FrameTooLargeError(
            f"too large: {width}x{height} is past the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} px a side"
        )


def check_pixels(pixels: Pixels) -> Pixels:
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        raise FrameError(
            f"expected uint8 RGB shaped (height, width, 3), not {pixels.dtype} {pixels.shape}"
        )
    check_size(pixels.shape[1], pixels.shape[0])
    return pixels


def as_source(picture: PictureLike) -> bytes | Pixels:
    """A picture as it is sent or examined: a file's bytes, or checked pixels."""
    if isinstance(picture, np.ndarray):
        return check_pixels(picture)
    if isinstance(picture, bytes):
        return picture
    try:
        return Path(picture).read_bytes()
    except OSError as error:
        raise FrameError(f"cannot be read: {error.strerror}") from error


def decode_picture(data: bytes) -> Pixels:
    """Decode a picture file's bytes. Its size is checked first, and damage is refused."""
    if not data:
        raise FrameError("the picture is empty (0 bytes)")
    try:
        if simplejpeg and is_plain_jpeg(data):
            return _decode_jpeg(data)
        return _decode_with_pillow(data)
    except _DAMAGE as error:
        raise FrameError(f"the picture is damaged or truncated: {error}") from error


def read_picture(path: Path) -> Pixels:
    try:
        return decode_picture(path.read_bytes())
    except (OSError, FrameError) as error:
        raise FrameError(f"{path}: {error}") from error


def encode_jpeg(picture: Pixels, quality: int = 92) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality)
    return file.getvalue()


def is_plain_jpeg(data: bytes) -> bool:
    """Whether a fast decoder may take it: within the limits, upright and not CMYK.

    Every other picture goes to Pillow, which turns it upright or says what is wrong with it.
    """
    if not data.startswith(_OPENERS[JpegImageFile]):
        return False
    try:
        with JpegImageFile(io.BytesIO(data)) as image:
            check_size(*image.size)
            turned = "exif" in image.info and image.getexif().get(_ORIENTATION_TAG, 1) != 1
            return image.mode != "CMYK" and not turned
    except (*_DAMAGE, FrameError):
        return False


def is_flawless_jpeg(data: bytes) -> bool:
    """Reads every code of a plain JPEG, and makes the least picture of them that it can."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1)
    except ValueError:
        return False
    return True


def _decode_jpeg(data: bytes) -> Pixels:
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data)
    except ValueError as error:
        # It refuses the harmless oddities of some cameras, but Pillow overlooks real damage.
        if _REAL_DAMAGE.search(str(error)):
            raise
        return _decode_with_pillow(data)
    return pixels


def _decode_with_pillow(data: bytes) -> Pixels:
    opener = next((kind for kind, starts in _OPENERS.items() if data.startswith(starts)), None)
    if opener is None:
        raise FrameError("not a picture: expected JPEG, PNG, WebP, BMP, TIFF or PPM")
    with opener(io.BytesIO(data)) as image:
        check_size(*image.size)
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # converting 16-bit grey would clip it to white
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.asarray(upright.convert("RGB"))
