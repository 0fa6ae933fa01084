"""The few input shapes that each network is prepared for on a GPU."""

from signsight_models.canvas import canvases
from signsight_models.manifest import Manifest, NetworkName, ReaderSpec

Shape = tuple[int, int, int, int]
"""Batch, height, width and channels."""

_WIDESCREEN_BATCHES = (1, 2, 4, 8, 16, 32, 64)
_OTHER_BATCHES = (1, 16)
_CROP_BATCHES = (16, 128)


def crops_read_ahead(frames: int) -> int:
    """A frame has about three candidates. Any past this many take a second trip to the device."""
    return 12 + 4 * frames


def crop_shape(count: int, reader: ReaderSpec) -> Shape:
    return count, reader.side, reader.side, 3


def canvas_shapes(long_side: int, most: int) -> list[Shape]:
    """For each canvas, the batches of up to `most` in rising order. The commonest comes first."""
    return [
        (batch, canvas.height, canvas.width, 3)
        for place, canvas in enumerate(canvases(long_side))
        for batch in (_OTHER_BATCHES if place else _WIDESCREEN_BATCHES)
        if batch <= most
    ]


def second_trip_shapes(reader: ReaderSpec, most: int) -> list[Shape]:
    return [crop_shape(count, reader) for count in _CROP_BATCHES if count <= 16 * most]


def input_shapes(
    manifest: Manifest, network: NetworkName, long_side: int, most: int
) -> list[Shape]:
    """Every shape that `network` is given, in batches of up to `most` frames."""
    shapes = canvas_shapes(long_side, most)
    if manifest.reader and network == "reader":
        ahead = [crop_shape(crops_read_ahead(batch), manifest.reader) for batch, *_ in shapes]
        return sorted({*ahead, *second_trip_shapes(manifest.reader, most)})
    return shapes
