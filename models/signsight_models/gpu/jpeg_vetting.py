"""Which JPEGs nvJPEG may take. It decodes some files that are broken, without complaint."""

from functools import lru_cache

from signsight_core.media.pictures import is_plain_jpeg

_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
_HUFFMAN, _SCAN, _QUANTISATION = 0xC4, 0xDA, 0xDB
_LONGEST_BARE_HEADER = 1024  # a longer one may hold a thumbnail or a place, and is not kept


def suits_nvjpeg(file: bytes) -> bool:
    """It must be plain, end with its end marker, and bring its own tables."""
    if not file.endswith(b"\xff\xd9"):
        return False
    segments = _segments(file)
    if not segments or segments[-1][0] != _SCAN:
        return False
    header = file[: segments[-1][2]]
    # A camera's frames share one header, and parsing it costs more than the rest of their Python.
    return (_is_sound if len(header) <= _LONGEST_BARE_HEADER else _is_sound.__wrapped__)(header)


@lru_cache(maxsize=256)
def _is_sound(header: bytes) -> bool:
    needed: set[int] = set()
    defined: set[int] = set()
    segments = _segments(header)
    for marker, start, end in segments:
        if marker in _FRAME_MARKERS:
            needed.update(header[start + 8 : end : 3])
        while marker == _QUANTISATION and start < end:
            is_16_bit, table = divmod(header[start], 16)
            defined.add(table)
            start += 129 if is_16_bit else 65
    has_codes = any(marker == _HUFFMAN for marker, _, _ in segments)
    return bool(needed) and needed <= defined and has_codes and is_plain_jpeg(header)


def _segments(file: bytes) -> list[tuple[int, int, int]]:
    """The marker, start and end of each segment's content, up to the first scan's header."""
    segments: list[tuple[int, int, int]] = []
    place = 2
    while place + 4 <= len(file) and file[place] == 0xFF and len(segments) < 256:
        marker, end = file[place + 1], place + 2 + (file[place + 2] << 8 | file[place + 3])
        segments.append((marker, place + 4, min(end, len(file))))
        if marker == _SCAN:
            break
        place = end
    return segments
