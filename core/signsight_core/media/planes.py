"""A video frame as its decoder leaves it. Only the parts that are looked at become RGB."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, Protocol, TypeAlias, cast

import cv2
import numpy as np

from signsight_core.detection import Box, Floats, Pixels
from signsight_core.media.resampling import cut_crop, resize

Standard = Literal["bt601", "bt709", "bt2020"]

_RED_AND_BLUE_IN_LUMA = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
}


@dataclass(frozen=True, slots=True)
class Planes:
    """Upright 8-bit YUV 4:2:0. Each plane is (rows, columns); `u` and `v` are half size."""

    y: Pixels
    u: Pixels
    v: Pixels
    standard: Standard
    full_range: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.y.shape, 3

    def scale_into(self, target: Pixels) -> None:
        height, width = target.shape[:2]
        self._mixed([resize(plane, width, height) for plane in (self.y, self.u, self.v)], target)

    def crop(self, box: Box, side: int) -> Pixels:
        """As `cut_crop` does with RGB."""
        half = box[0] / 2, box[1] / 2, box[2] / 2, box[3] / 2
        cuts = (self.y, box), (self.u, half), (self.v, half)
        return self._mixed([cut_crop(plane, part, side) for plane, part in cuts])

    def region(self, left: int, top: int, right: int, bottom: int) -> Pixels:
        """As RGB. The far edges may lie outside the frame, as in a slice."""
        y = self.y[top:bottom, left:right]
        # A sample more on each side, so that a pixel's colour does not depend on the region.
        row, column = max(0, top // 2 - 1), max(0, left // 2 - 1)
        around = np.s_[row : bottom // 2 + 2, column : right // 2 + 2]
        inside = np.s_[top - 2 * row :, left - 2 * column :]
        u, v = (
            cv2.resize(plane[around], None, fx=2, fy=2)[inside][: y.shape[0], : y.shape[1]]
            for plane in (self.u, self.v)
        )
        return self._mixed([y, u, v])

    def pixels(self) -> Pixels:
        return self.region(0, 0, *self.y.shape[::-1])

    def _mixed(self, planes: Sequence[cv2.typing.MatLike], into: Pixels | None = None) -> Pixels:
        matrix = to_rgb(self.standard, self.full_range)
        return cast(Pixels, cv2.transform(cv2.merge(planes), matrix, dst=into))


Decoded: TypeAlias = Pixels | Planes


class OnDevice(Protocol):
    """A frame that its decoder has left on a GPU, where only that GPU's detector can read it."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def memory(self) -> object: ...


@cache
def to_rgb(standard: Standard, full_range: bool) -> Floats:
    """The 3x4 matrix that takes (Y, U, V, 1) to RGB."""
    red, blue = _RED_AND_BLUE_IN_LUMA[standard]
    from_v, from_u, green = 2 * (1 - red), 2 * (1 - blue), 1 - red - blue
    mixing = np.array(
        [[1, 0, from_v], [1, -from_u * blue / green, -from_v * red / green], [1, from_u, 0]]
    )
    if not full_range:
        mixing *= 255 / 219, 255 / 224, 255 / 224
    offset = -mixing @ (0 if full_range else 16, 128, 128)
    return np.column_stack([mixing, offset]).astype(np.float32)
