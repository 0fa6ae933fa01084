"""All that reading needs to know of a picture's pixels, from decoding it once."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from signsight_core.cores import usable_cores
from signsight_core.detection import Pixels, Size
from signsight_core.errors import FrameError
from signsight_core.media.pictures import as_source, decode_picture

_THUMBNAIL = 16
_BANDS = 8
_COPY_LEVELS = 1.0  # saving again or resizing moves a thumbnail by less than this, on average
_FLAT_LEVELS = 8


@dataclass(frozen=True)
class Look:
    size: Size
    """Upright."""
    orientation: int
    """EXIF's: 1 if it is stored upright."""
    digest: bytes
    thumbnail: Pixels

    def distance(self, other: "Look") -> float:
        return float(cv2.absdiff(self.thumbnail, other.thumbnail).mean())


def look_at(paths: Sequence[Path]) -> list[Look | FrameError]:
    with ThreadPoolExecutor(usable_cores()) as threads:
        return list(threads.map(_look, paths))


def _look(path: Path) -> Look | FrameError:
    try:
        data = bytes(as_source(path))
        pixels = decode_picture(data)
    except FrameError as error:
        return error
    with Image.open(io.BytesIO(data)) as header:
        # PNG's own method would decode the picture again.
        orientation = Image.Image.getexif(header).get(ExifTags.Base.Orientation, 1)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    thumbnail = cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    size, digest = Size(pixels.shape[1], pixels.shape[0]), hashlib.sha256(pixels.data).digest()
    return Look(size, orientation, digest, np.asarray(thumbnail, np.uint8))


def copies(looks: Sequence[Look], *, near: bool) -> Iterator[tuple[int, int]]:
    """Pairs of indices: an earlier picture, and one that has its pixels or, if `near`, its looks.

    Only pictures that share a band of their light-or-dark pattern are compared, and only with
    the last few that did, so the time grows as the number of pictures does.
    """
    first: dict[bytes, int] = {}
    sharing: dict[tuple[int, bytes], list[int]] = defaultdict(list)
    for index, look in enumerate(looks):
        if first.setdefault(look.digest, index) != index:
            yield first[look.digest], index
        elif near and look.thumbnail.std() > _FLAT_LEVELS:
            brighter = (look.thumbnail > np.roll(look.thumbnail, 1, axis=1)).ravel()
            bands = [sharing[n, brighter[n :: _BANDS + 1].tobytes()] for n in range(_BANDS)]
            for other in sorted({other for band in bands for other in band[-_BANDS:]}):
                if look.distance(looks[other]) < _COPY_LEVELS:
                    yield other, index
            for band in bands:
                band.append(index)
