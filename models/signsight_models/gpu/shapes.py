"""The few input shapes that each network is prepared for on a GPU."""

from signsight_models.canvas import canvases
from signsight_models.manifest import Manifest, NetworkName

Shape = tuple[int, int, int, int]
"""Batch, height, width and channels."""

_WIDESCREEN_BATCHES = (1, 2, 4, 8, 16, 32, 64)
_OTHER_BATCHES = (1, 8)
_CROP_BATCHES = (8, 32, 64, 128, 256)


def input_shapes(
    manifest: Manifest, network: NetworkName, long_side: int, most: int
) -> list[Shape]:
    """For each picture size, the batches in rising order. The commonest size comes first.

    `most` is the largest batch of frames.
    """
    if manifest.reader and network == "reader":
        side = manifest.reader.side
        return [(batch, side, side, 3) for batch in _CROP_BATCHES if batch <= 4 * most]
    return [
        (batch, canvas.height, canvas.width, 3)
        for place, canvas in enumerate(canvases(long_side))
        for batch in (_OTHER_BATCHES if place else _WIDESCREEN_BATCHES)
        if batch <= most
    ]
