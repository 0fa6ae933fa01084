"""The frames that every contender is given."""

import io
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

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


def awkward_frames(jpeg: bytes) -> list[bytes]:
    """One picture in the forms that take another way through a GPU, and three broken ones."""
    scene, exif = Image.open(io.BytesIO(jpeg)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6

    def saved(image: Image.Image, kind: str = "JPEG", **options: object) -> bytes:
        file = io.BytesIO()
        image.save(file, kind, quality=_QUALITY, **options)
        return file.getvalue()

    return [
        saved(scene.transpose(Image.Transpose.ROTATE_90), exif=exif),
        saved(scene, progressive=True),
        saved(scene, subsampling=0),
        saved(scene, "PNG"),
        saved(scene.convert("L")),
        saved(scene.convert("CMYK")),
        *(saved(scene.resize(size)) for size in ((641, 479), (900, 900), (720, 960), (3840, 2160))),
        jpeg[: len(jpeg) // 2],
        jpeg.replace(b"\xff\xdb", b"\xff\xfe"),  # its quantisation tables become comments
        b"not a picture",
    ]
