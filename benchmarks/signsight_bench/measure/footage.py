"""The frames that every contender is given."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import cast

import numpy as np
from PIL import ExifTags, Image, ImageOps

from signsight_client.drawn import drive
from signsight_client.sources.inputs import Source, find_sources
from signsight_client.sources.thinning import compress
from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.frames import Frame
from signsight_core.media.packets import Packet
from signsight_core.media.pictures import encode_jpeg

SIZES = {"720p": (1280, 720), "1080p": (1920, 1080), "4k": (3840, 2160)}
_QUALITY = 85
_MOST = 150
_STEPS = {"720p": 1, "1080p": 2, "4k": 5}  # large frames are slow to make, so there are fewer
_CLIP_FRAMES = 60


@dataclass(frozen=True)
class Clip:
    """The same consecutive frames, in both forms that a camera can send."""

    jpegs: list[bytes]
    packets: list[bytes]
    keys: frozenset[int]
    """Which packets are key frames. The first is."""


class Supply:
    """Makes each size's frames once, when they are first wanted."""

    def __init__(self, inputs: Sequence[Path]) -> None:
        self.jpegs = cache(partial(jpeg_frames, inputs))
        self.clip = cache(partial(camera_clip, inputs))


def jpeg_frames(inputs: Sequence[Path], size: str = "720p") -> list[bytes]:
    """The first frames of `inputs`, or the drawn drive, cropped and scaled to `size`."""
    if inputs:
        frames = chain.from_iterable(source.frames() for source in find_sources(inputs))
        pictures = (_fitted(frame, size) for frame in islice(frames, 0, _MOST, _STEPS[size]))
    else:
        numbers = range(0, drive.FRAMES, 5 * _STEPS[size])
        pictures = (drive.draw_frame(number, *SIZES[size]).pixels for number in numbers)
    return [encode_jpeg(picture, _QUALITY) for picture in pictures]


def first_video(inputs: Sequence[Path]) -> Source | None:
    return next((source for source in find_sources(inputs) if source.is_video), None)


def footage(inputs: Sequence[Path], size: str, count: int) -> Iterator[Pixels]:
    """Consecutive frames of the first video, or else drawn ones: unrelated pictures are no film."""
    if video := first_video(inputs):
        return (_fitted(frame, size) for frame in islice(video.frames(), count))
    return (frame.pixels() for frame in islice(drive.drawn_drive(*SIZES[size]), count))


def camera_clip(inputs: Sequence[Path], size: str, count: int = _CLIP_FRAMES) -> Clip:
    jpegs, packets = [], []

    def frames() -> Iterator[Frame]:
        for number, picture in enumerate(footage(inputs, size, count)):
            jpegs.append(encode_jpeg(picture, _QUALITY))
            yield Frame(picture, number / drive.RATE, number=number)

    for frame in compress(frames()):
        packet = cast(Packet, frame.picture)
        packets.append(packet.group[packet.index])
    keys = frozenset(number for number, (_, is_key) in enumerate(packets) if is_key)
    return Clip(jpegs, [data for data, _ in packets], keys)


def _fitted(frame: Frame, size: str) -> Pixels:
    try:
        return np.asarray(ImageOps.fit(Image.fromarray(frame.pixels()), SIZES[size]))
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


def damaged_scans(jpeg: bytes) -> list[bytes]:
    """Files whose header and end marker are in order, and whose picture stops short."""
    third, end = len(jpeg) // 3, jpeg[-2:]
    return [jpeg[:third] + end, jpeg[:third] + jpeg[2 * third :], jpeg[:third] + end + jpeg[third:]]
