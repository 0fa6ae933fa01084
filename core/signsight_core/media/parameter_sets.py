"""What H.264 and H.265 video says of itself: what a decoder will take, and where one can start.

FFmpeg tells the size only once it has taken the memory.
The syntax is in section 7.3 of each standard.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from signsight_core.media.video_format import VideoFormat

_START_CODE = b"\0\0\1"
_MOST_UNITS = 1024  # before a packet's first slice
_MOST_SPS_BYTES = 2048  # the fields that are read here come well within this
_SAMPLES_A_PIXEL = (1.5, 1.5, 2, 3)  # by chroma_format_idc. Grey is decoded as 4:2:0
_H264_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 144, 244}
_MOST_STORED = 16


@dataclass(frozen=True, slots=True)
class Sequence:
    """A run of frames of one size, as its sequence parameter set (SPS) describes it."""

    width: int
    height: int
    frame_bytes: int
    stored_frames: int
    """How many a decoder keeps at once."""


class _UnitReader:
    """Looks through one video's packets. It reads no further than each one's first slice."""

    def __init__(self, video: VideoFormat) -> None:
        self._is_h264 = video.codec == "h264"
        record = video.extradata
        self._length_size = 0
        if record.startswith((_START_CODE, b"\0" + _START_CODE)) or len(record) < 7:
            starts = _after_start_codes(record)
        elif self._is_h264:
            self._length_size, starts = (record[4] & 3) + 1, _in_avcc(record)
        else:
            self._length_size, starts = (int.from_bytes(record[21:22]) & 3) + 1, _in_hvcc(record)
        self._in_container = self._units(record, starts)

    def _in_packet(self, packet: bytes) -> Iterator[tuple[int, int]]:
        size = self._length_size
        starts = _after_lengths(packet, size) if size else _after_start_codes(packet)
        return self._units(packet, starts)

    def _units(self, data: bytes, starts: Iterator[int]) -> Iterator[tuple[int, int]]:
        """Each NAL unit's type and start."""
        for start in islice(starts, _MOST_UNITS):
            if start >= len(data):
                break
            kind = data[start] & 31 if self._is_h264 else data[start] >> 1 & 63
            yield kind, start
            if 1 <= kind <= 5 if self._is_h264 else kind < 32:
                break


class SequenceFinder(_UnitReader):
    def __init__(self, video: VideoFormat) -> None:
        super().__init__(video)
        self._stated = self._largest(video.extradata, self._in_container, None)

    def find(self, packet: bytes) -> Sequence | None:
        """The largest that the packet describes, or for the first packet the container does."""
        stated, self._stated = self._stated, None
        return self._largest(packet, self._in_packet(packet), stated)

    def _largest(
        self, data: bytes, units: Iterator[tuple[int, int]], largest: Sequence | None
    ) -> Sequence | None:
        for kind, start in units:
            if kind == (7 if self._is_h264 else 33):
                unit = data[start : start + _MOST_SPS_BYTES].partition(_START_CODE)[0]
                found = _read_sps(unit, self._is_h264)
                if found and (largest is None or _total(found) > _total(largest)):
                    largest = found
        return largest


class EntryFinder(_UnitReader):
    """Finds where a new decoder would give the same frames as one that has had every packet.

    Not every key frame will do: later frames may refer past it, unless it is an IDR frame.
    """

    _needed_sets: float = 0

    def is_entry(self, packet: bytes) -> bool:
        """Takes each packet in order."""
        idr, sets = ((5,), (7, 8)) if self._is_h264 else ((19, 20), (32, 33, 34))
        kinds = [kind for kind, _ in self._in_packet(packet)]
        is_idr, count = bool(kinds) and kinds[-1] in idr, sum(kind in sets for kind in kinds)
        if count:  # these replace the container's, and one that comes alone may never come again
            self._needed_sets = max(self._needed_sets, count if is_idr else math.inf)
        return is_idr and count >= self._needed_sets


def _total(sequence: Sequence) -> int:
    return sequence.frame_bytes * sequence.stored_frames


def _after_start_codes(data: bytes) -> Iterator[int]:
    place = 0
    while (place := data.find(_START_CODE, place)) >= 0:
        place += len(_START_CODE)
        yield place


def _after_lengths(data: bytes, size: int, place: int = 0) -> Iterator[int]:
    while place + size < len(data):
        yield place + size
        place += size + int.from_bytes(data[place : place + size])


def _in_avcc(record: bytes) -> Iterator[int]:
    return islice(_after_lengths(record, 2, 6), record[5] & 31)


def _in_hvcc(record: bytes) -> Iterator[int]:
    place = 23
    while place + 3 <= len(record):  # an array for each kind of unit
        count, place = int.from_bytes(record[place + 1 : place + 3]), place + 3
        for start in islice(_after_lengths(record, 2, place), count):
            yield start
            place = start + int.from_bytes(record[start - 2 : start])


class _Bits:
    """Raises ValueError past the end."""

    def __init__(self, unit: bytes) -> None:
        payload = unit.replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(payload), 8 * len(payload)

    def read(self, count: int) -> int:
        self._left -= count
        return self._value >> self._left & (1 << count) - 1

    def golomb(self) -> int:
        for zeros in range(32):
            if self.read(1):
                return (1 << zeros) - 1 + self.read(zeros)
        raise ValueError("not an Exp-Golomb code")

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


@lru_cache(maxsize=64)
def _read_sps(unit: bytes, is_h264: bool) -> Sequence | None:
    """None for a damaged one, which a decoder refuses too."""
    with suppress(ValueError, IndexError):
        return _h264_sps(_Bits(unit[1:])) if is_h264 else _h265_sps(_Bits(unit[2:]))
    return None


def _h264_sps(bits: _Bits) -> Sequence:
    profile, chroma, extra_depth = bits.read(24) >> 16, 1, 0
    bits.golomb()  # its id
    if profile in _H264_WITH_CHROMA_FORMAT:
        if (chroma := bits.golomb()) == 3:
            bits.read(1)
        extra_depth = max(bits.golomb(), bits.golomb())
        if bits.read(2) & 1:
            for number in range(12 if chroma == 3 else 8):
                if bits.read(1):
                    _skip_scaling_list(bits, 16 if number < 6 else 64)
    bits.golomb()  # log2_max_frame_num
    if (order_kind := bits.golomb()) == 0:
        bits.golomb()
    elif order_kind == 1:
        bits.read(1)
        bits.skip_golombs(2)
        bits.skip_golombs(bits.golomb())
    references = bits.golomb()
    bits.read(1)
    width, height = 16 * (bits.golomb() + 1), 16 * (bits.golomb() + 1)
    if not bits.read(1):  # that was the height of a field
        height *= 2
    # Beside the references: the frame being decoded, and B-frames that wait to be shown.
    return _sequence(width, height, chroma, extra_depth, min(references, _MOST_STORED) + 2)


def _skip_scaling_list(bits: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if scale == 0:
            return


def _h265_sps(bits: _Bits) -> Sequence:
    sub_layers = bits.read(8) >> 1 & 7
    bits.read(96)  # profile, tier and level
    present = [bits.read(2) for _ in range(8 if sub_layers else 0)][:sub_layers]
    bits.read(sum(88 * (flags >> 1) + 8 * (flags & 1) for flags in present))
    bits.golomb()  # its id
    if (chroma := bits.golomb()) == 3:
        bits.read(1)
    width, height = bits.golomb(), bits.golomb()
    if bits.read(1):  # cropping
        bits.skip_golombs(4)
    extra_depth = max(bits.golomb(), bits.golomb())
    bits.golomb()  # log2_max_pic_order_cnt_lsb
    if bits.read(1):  # the lower layers' buffering, which is no more than the top one's
        bits.skip_golombs(3 * sub_layers)
    return _sequence(width, height, chroma, extra_depth, min(bits.golomb(), _MOST_STORED) + 2)


def _sequence(width: int, height: int, chroma: int, extra_depth: int, stored: int) -> Sequence:
    if not width * height:
        raise ValueError("no pixels")
    samples = width * height * _SAMPLES_A_PIXEL[chroma]
    return Sequence(width, height, round(samples * (2 if extra_depth else 1)), stored)
