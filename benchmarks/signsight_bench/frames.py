"""The frames that every contender is given."""

from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from signsight_client.drawn import drive
from signsight_client.frames import Frame
from signsight_client.sources import find_sources
from signsight_models.decoding import encode_jpeg
from signsight_models.detection import Pixels
from signsight_models.errors import FrameError

SIZE = (1280, 720)
_QUALITY = 85
_MOST = 150


def jpeg_frames(inputs: Sequence[Path]) -> list[bytes]:
    """The first frames of `inputs`, or the drawn drive, cropped and scaled to 720p."""
    if not inputs:
        return [
            encode_jpeg(drive.draw_frame(n).pixels, _QUALITY) for n in range(0, drive.FRAMES, 5)
        ]
    frames = chain.from_iterable(source.frames() for source in find_sources(inputs))
    return [encode_jpeg(_at_720p(frame), _QUALITY) for frame in islice(frames, _MOST)]


def _at_720p(frame: Frame) -> Pixels:
    try:
        return np.asarray(ImageOps.fit(Image.fromarray(frame.pixels()), SIZE))
    except FrameError as error:
        raise FrameError(f"{frame.source}: {error}") from error
