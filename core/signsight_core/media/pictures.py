"""Picture files to upright RGB pixels, and back to JPEG."""

import io
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, ROWSPERSTRIP, TILELENGTH, TILEWIDTH, TiffImageFile

from signsight_core.detection import PictureLike, Pixels
from signsight_core.errors import FrameError, FrameTooLargeError
from signsight_core.media import jpeg, webp
from signsight_core.media.conversion import (
    ORIENTATION_TAG,
    is_turned,
    orientation_in,
    to_rgb,
    turn_upright,
)

_Header = TypeVar("_Header", jpeg.Header, webp.Header)

MAX_PIXELS = 80_000_000
MAX_SIDE = 32_000  # OpenCV's warps address pixels with 16 bits
PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm"})
# Not `Image.open`: it offers untrusted bytes to rarely used decoders, and Ultralytics replaces it
# with one that tries to install a package whenever a file is bad.
_OPENERS: dict[type[ImageFile], tuple[bytes, ...]] = {
    PngImageFile: (b"\x89PNG",),
    BmpImageFile: (b"BM",),
    TiffImageFile: (b"II*\0", b"MM\0*"),
    PpmImageFile: (b"P5", b"P6"),
}
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error)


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
    with _refusing_damage():
        if data.startswith(jpeg.START):
            orientation = orientation_in(_checked(jpeg.read_header(data)).exif)
            pixels = jpeg.decode(data)
        elif webp.is_webp(data):
            orientation = orientation_in(_checked(webp.read_header(data)).exif)
            pixels = webp.decode(data)
        else:
            with closing(_open(data)) as image:
                if isinstance(image, PpmImageFile) and image.tile[0].codec_name == "ppm":
                    return _scaled_ppm(image, data)
                pixels, orientation = to_rgb(image), image.getexif().get(ORIENTATION_TAG)
        return turn_upright(pixels, orientation)


def decoding_bytes(data: bytes) -> int:
    """The most memory that decoding a picture file and then reducing it takes, by its header.

    Raises FrameError if the header alone rules the picture out.
    """
    with _refusing_damage():
        if data.startswith(jpeg.START):
            header = _checked(jpeg.read_header(data))
            is_copied = not header.is_usual or is_turned(orientation_in(header.exif))
            pixels = header.width * header.height
            return pixels * (7 if is_copied else 4) + header.coefficient_bytes + len(data)
        if webp.is_webp(data):
            canvas = _checked(webp.read_header(data))
            return canvas.width * canvas.height * max(7, canvas.bytes_a_pixel) + len(data)
        with closing(_open(data)) as image:
            # Pillow's four bytes a pixel, and as many again for RGB, or to turn or blend it.
            return image.width * image.height * 8 + _tiff_block_bytes(image) + len(data)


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
    """Whether a GPU's decoder may take it: baseline, within the limits, upright and not CMYK.

    It needs only the header. `decode_picture` takes every other picture, or says what is wrong.
    """
    if not data.startswith(jpeg.START):
        return False
    try:
        header = _checked(jpeg.read_header(data))
    except (ValueError, FrameError):
        return False
    is_upright = not is_turned(orientation_in(header.exif))
    return header.is_baseline and header.components in (1, 3) and is_upright


def is_flawless_jpeg(data: bytes) -> bool:
    """Whether a plain JPEG has no damage, nor any oddity that another decoder could trip on."""
    return jpeg.is_flawless(data)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise FrameError(f"the picture is damaged or truncated: {error}") from error


def _checked(header: _Header) -> _Header:
    check_size(header.width, header.height)
    return header


def _open(data: bytes) -> ImageFile:
    """Reads the header, and no pixels."""
    if not data:
        raise FrameError("the picture is empty (0 bytes)")
    opener = next((kind for kind, starts in _OPENERS.items() if data.startswith(starts)), None)
    if opener is None:
        raise FrameError("not a picture: expected JPEG, PNG, WebP, BMP, TIFF or PPM")
    image = opener(io.BytesIO(data))
    check_size(*image.size)
    return image


def _scaled_ppm(image: PpmImageFile, data: bytes) -> Pixels:
    """For levels that do not end at 255. Pillow scales those in Python, at a second a megapixel."""
    _, _, start, arguments = image.tile[0]
    assert isinstance(arguments, tuple)
    top, bands = arguments[-1], len(image.getbands())
    count = image.width * image.height * bands
    samples = np.frombuffer(data, ">u2" if top > 255 else "u1", count, start).astype(np.uint16)
    pixels = cv2.convertScaleAbs(samples.reshape(image.height, -1, bands), alpha=255 / top)
    return np.asarray(pixels if bands == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)


def _tiff_block_bytes(image: ImageFile) -> int:
    """libtiff unpacks a whole strip or tile at once, and a tile may be larger than its picture."""
    if not isinstance(image, TiffImageFile):
        return 0
    tags, side = image.tag_v2, max(image.size)
    width = int(tags.get(TILEWIDTH, side))
    rows = int(tags.get(TILELENGTH, min(side, tags.get(ROWSPERSTRIP, side))))
    pixels = width * rows if TILEWIDTH in tags else min(width * rows, image.width * image.height)
    return pixels * max(4, sum(tags.get(BITSPERSAMPLE, ())) // 8)
