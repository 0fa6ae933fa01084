"""The memory that one stream's video decoder needs, reserved before it is used."""

from collections.abc import Callable

from signsight_core.media.parameter_sets import Sequence
from signsight_core.media.video_format import MAX_VIDEO_PIXELS, VideoFormat, check_video_size
from signsight_server.budget import Budget
from signsight_server.memory import MIB

_DEVICE_DECODER = 12 * MIB  # its frames are on the card
_DECODER = 2 * MIB
_TABLE_BYTES = 0.75  # a pixel, for motion vectors and the like, beside each stored frame


class Claim:
    """It covers the decoded frames that wait for a worker too, so no frame is counted alone."""

    def __init__(self, budget: Budget, window_for: Callable[[int], int]) -> None:
        """`window_for` gives how many decoded frames of so many bytes the stream may hold."""
        self._budget, self._window_for = budget, window_for
        self._size = 0
        self.window = window_for(1)

    def cover(self, sequence: Sequence, video: VideoFormat, *, on_device: bool) -> None:
        """May wait for memory. Raises NoRoom, or FrameTooLargeError if there never will be."""
        check_video_size(sequence.width, sequence.height)
        pixels = sequence.width * sequence.height
        stretched = min(MAX_VIDEO_PIXELS, pixels * max(1.0, video.orientation.pixel_aspect))
        # A waiting frame is the decoder's own, or a copy that was turned or made RGB.
        shown = round(max(3 * stretched, sequence.frame_bytes))
        window = self._window_for(shown)
        if on_device:
            size = _DEVICE_DECODER
        else:
            stored = round(sequence.frame_bytes + _TABLE_BYTES * pixels)
            size = _DECODER + sequence.stored_frames * stored + window * shown
        if size > self._size:
            what = f"decoding this {sequence.width}x{sequence.height} video"
            self._budget.check(size, what)
            self._budget.reserve(size - self._size, what)
        else:
            self._budget.release(self._size - size)
        self._size, self.window = size, window
        self._budget.wait_until_covered()

    def release(self) -> None:
        self._budget.release(self._size)
        self._size = 0
