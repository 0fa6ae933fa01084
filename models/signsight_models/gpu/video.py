"""Decodes video on NVDEC, and leaves its frames on the card."""

from contextlib import nullcontext

import av
import torch
from av.codec.hwaccel import HWAccel

from signsight_core.media.parameter_sets import Sequence, SequenceFinder
from signsight_core.media.planes import Decoded, OnDevice, to_rgb
from signsight_core.media.video_format import VideoFormat
from signsight_core.media.video_frames import PacketDecoder, colours, quarter_turns, upright_size
from signsight_models.gpu.frames import DeviceFrame, video_channels
from signsight_models.gpu.gate import GATE
from signsight_models.gpu.probe import sleep_while_waiting


class DeviceDecoder(PacketDecoder):
    """FFmpeg moves to the CPU for a profile, a size or a decoder more than NVDEC can take."""

    def __init__(self, device: torch.device, video: VideoFormat) -> None:
        self.on_device, self._is_set_up = True, False
        self._sequences = SequenceFinder(video)
        self._sequence: Sequence | None = None
        with GATE.passing():
            # PyTorch's own context, which a CUDA call makes current on this thread.
            torch.cuda.set_device(device)
            torch.cuda.default_stream(device).synchronize()
            sleep_while_waiting(device.index)
            options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
            nvdec = HWAccel("cuda", allow_software_fallback=True, options=options, is_hw_owned=True)
            super().__init__(video, nvdec)

    def decode(self, data: bytes, tag: int) -> list[av.VideoFrame]:
        """NVDEC is opened by the first packet that can be decoded, and anew for another size."""
        if (sequence := self._sequences.find(data)) and sequence != self._sequence:
            self._sequence, self._is_set_up = sequence, False
        with nullcontext() if self._is_set_up else GATE.passing():
            frames = super().decode(data, tag)
        self._is_set_up = True
        return frames

    def close(self) -> None:
        with GATE.passing():
            super().close()

    def picture(self, frame: av.VideoFrame) -> Decoded | OnDevice:
        self.on_device = frame.format.name == "cuda"
        return (self.on_device and in_place(frame, self.format)) or super().picture(frame)


def in_place(frame: av.VideoFrame, video: VideoFormat) -> DeviceFrame | None:
    """None if its colours are of a kind that only FFmpeg converts."""
    size = upright_size(frame, video.orientation)
    standard, full_range = colours(frame)
    if standard is None:
        return None
    channels = video_channels(frame, quarter_turns(video.orientation))
    return DeviceFrame.of(size, channels, to_rgb(standard, full_range), frame)
