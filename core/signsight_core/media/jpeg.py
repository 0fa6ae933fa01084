"""JPEG files: what their headers say, and whether they are sound. That is decided here alone."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from signsight_core.detection import Pixels
from signsight_core.errors import FrameTooLargeError
from signsight_core.media.conversion import to_rgb

START = b"\xff\xd8"
MAX_SCANS = 100
"""Each takes a pass over the whole picture, however few bytes it has. Encoders write about ten."""

_MOST_SEGMENTS = 10_000
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # not stuffing, fill or one with no length
_BASELINE, _PROGRESSIVE = {0xC0, 0xC1}, {0xC2, 0xCA}
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_END, _SCAN, _JFIF, _EXIF = 0xD9, 0xDA, 0xE0, 0xE1
_USUAL_SAMPLINGS = {b"\x11", b"\x11\x11\x11", b"\x21\x11\x11", b"\x22\x11\x11"}
_REAL_DAMAGE = re.compile("[Pp]remature end|bad Huffman|bad arithmetic|instead of RST")


@dataclass(frozen=True, slots=True)
class Header:
    width: int
    height: int
    components: int
    is_baseline: bool
    """Huffman-coded, 8 bits deep and in one scan."""
    is_usual: bool
    """Grey, or in colour with a common sampling. Others take a second copy to decode."""
    coefficient_bytes: int
    """What a decoder keeps between scans, if there are several."""
    exif: bytes


def read_header(data: bytes) -> Header:
    """Raises ValueError if it is damaged, and FrameTooLargeError if it has too many scans."""
    kind, frame, exif, scans, is_one_scan = 0, b"", b"", 0, False
    for marker, start, end in _segments(data):
        if marker in _FRAMES and not frame:
            kind, frame = marker, data[start:end]
        elif marker == _EXIF and not exif and data.startswith(b"Exif\0\0", start):
            exif = data[start:end]
        elif marker == _SCAN:
            scans += 1
            has_every_component = data[start : start + 1] == frame[5:6]
            if scans == 1 and has_every_component and kind not in _PROGRESSIVE:
                is_one_scan = True
                break
            if scans > MAX_SCANS:
                raise FrameTooLargeError(f"too large: past the limit of {MAX_SCANS} JPEG scans")
    if not scans or len(frame) < 9:
        raise ValueError("its header is incomplete")
    height, width = int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])
    coefficient_bytes = 0
    if not is_one_scan:
        blocks = [max(1, (sampling >> 4) * (sampling & 15)) for sampling in frame[7::3]]
        coefficient_bytes = 2 * width * height * sum(blocks) // max(blocks)
    is_baseline = is_one_scan and kind in _BASELINE and frame[0] == 8
    return Header(
        width,
        height,
        components=frame[5],
        is_baseline=is_baseline,
        is_usual=frame[7::3] in _USUAL_SAMPLINGS,
        coefficient_bytes=coefficient_bytes,
        exif=exif,
    )


def decode(data: bytes) -> Pixels:
    """As it is stored, not yet upright. Raises ValueError or OSError if it is damaged."""
    try:
        return _decode(data)
    except ValueError as error:
        if _REAL_DAMAGE.search(str(error)):
            raise
    # libjpeg reports only its first complaint, so a harmless one could hide real damage.
    tidy = _tidied(data)
    try:
        return _decode(tidy)
    except ValueError as error:
        if _REAL_DAMAGE.search(str(error)):
            raise
        is_padded = "extraneous bytes" in str(error)  # after a scan, as some cameras write
    if is_padded:
        if not any(marker == _END for marker, _, _ in _segments(tidy)):
            raise ValueError("the file ends early")
        return _decode(tidy, strict=False)
    with JpegImageFile(io.BytesIO(tidy)) as image:  # it takes rarer samplings
        return to_rgb(image)


def is_flawless(data: bytes) -> bool:
    """Reads every code, and makes the least picture of them that it can."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1)
    except ValueError:
        return False
    return True


def _decode(data: bytes, *, strict: bool = True) -> Pixels:
    pixels: Pixels = simplejpeg.decode_jpeg(data, strict=strict)
    return pixels


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each one's content. Like libjpeg, it skips stray bytes."""
    end = len(START)
    for _ in range(_MOST_SEGMENTS):
        found = _MARKER.search(data, end)
        if found is None:
            return
        marker, start = found[0][1], found.end() + 2
        if marker == _END:
            yield marker, start, start
            return
        end = start + max(0, int.from_bytes(data[start - 2 : start]) - 2)
        yield marker, start, end
    raise FrameTooLargeError(f"too large: past the limit of {_MOST_SEGMENTS} JPEG segments")


def _tidied(data: bytes) -> bytes:
    """Without the oddities that some cameras put in a header, and that change no pixel."""
    parts: list[bytes | memoryview] = [START]
    is_sequential = False
    for marker, start, end in _segments(data):
        segment = data[start - 4 : end]
        is_sequential |= marker in _BASELINE
        if marker == _JFIF and segment[4:9] == b"JFIF\0":  # its version
            segment = segment[:9] + b"\1" + segment[10:]
        if marker == _SCAN and is_sequential:  # fields that only progressive scans use
            segment = segment[:-3] + b"\0\x3f\0"
        parts.append(segment)
        if marker == _SCAN:
            parts.append(memoryview(data)[end:])
            break
    return b"".join(parts)
