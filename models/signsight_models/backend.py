"""The part of detection that differs by device: pixel operations and the networks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from signsight_core.detection import Box, Floats, Pixels, Size
from signsight_core.errors import FrameError
from signsight_core.media.planes import Decoded, OnDevice
from signsight_core.media.video_format import VideoFormat
from signsight_core.media.video_frames import PacketDecoder
from signsight_models.canvas import Placement

Frame = TypeVar("Frame")

Network: TypeAlias = Callable[[Pixels], Floats]
"""Runs one ONNX graph on a stack of pictures. Any number of threads may call it at once."""


class Found(NamedTuple):
    slots: Floats
    """(frames, K, 6): x1, y1, x2, y2 on the canvas, score and class, best first.

    A score of 0 marks an empty slot. A backend that reads boxes on the same trip adds two
    columns: the reader's best label, or -1 if that box is unread, and its probability.
    """
    measures: Floats | None = None
    """Each frame's row for `visibility.as_visibility`, if visibility was asked for."""


class Backend(Protocol[Frame]):
    @property
    def open_video(self) -> Callable[[VideoFormat], PacketDecoder]:
        """Opens decoders whose pictures `load` takes. It does not keep the networks alive."""

    def load(self, sources: Sequence[bytes | Decoded | OnDevice]) -> list[Frame | FrameError]:
        """Decode picture files, and move pixels to the device. A bad one fails alone."""

    def region(self, frame: Frame, left: int, top: int, right: int, bottom: int) -> Pixels: ...

    def size(self, frame: Frame) -> Size: ...

    def find(
        self, frames: Sequence[Frame], placements: Sequence[Placement], *, visibility: bool
    ) -> Found:
        """Run the finder on frames that share a canvas."""

    def read(self, crops: Sequence[tuple[Frame, Box]], side: int) -> Floats:
        """Run the reader. Returns a probability for each label and then for "none of them"."""
