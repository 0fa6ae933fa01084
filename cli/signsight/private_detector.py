"""The detector behind a job's private server."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from signsight_models.detector import Detector

if TYPE_CHECKING:
    from signsight_core.media.shared_frames import SharedFrames
    from signsight_core.media.video_format import VideoFormat
    from signsight_core.media.video_frames import PacketDecoder


class PrivateDetector(Detector):
    """Shares the video that it decodes on the CPU, so that an overlay need not decode it again."""

    shared: "SharedFrames | None" = None

    def video_decoder(self) -> "Callable[[VideoFormat], PacketDecoder]":
        if self.shared and self.engine.device == "cpu":
            return self.shared.open_decoder
        return super().video_decoder()
