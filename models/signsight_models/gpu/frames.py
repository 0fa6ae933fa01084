"""A frame on the device, described where it lies, so that none is copied to be batched.

Rotation is a matter of strides and pixel aspect one of scale, so neither costs a pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np
import torch
from torch import Tensor

from signsight_core.detection import Floats, Size
from signsight_core.media.planes import Decoded, Planes, to_rgb

_AS_IT_IS = np.eye(3, 4, dtype=np.float32)


class Channel(NamedTuple):
    """A grid of 8-bit samples that covers the whole frame. The steps are in bytes."""

    address: int
    across: int
    down: int
    width: int
    height: int

    @classmethod
    def of(cls, plane: Tensor) -> "Channel":
        return cls(plane.data_ptr(), *plane.stride()[::-1], *plane.shape[::-1])

    def turned(self) -> "Channel":
        """By a quarter, anticlockwise."""
        top_right = self.address + (self.width - 1) * self.across
        return Channel(top_right, self.down, -self.across, self.height, self.width)


@dataclass(frozen=True, slots=True)
class DeviceFrame:
    size: Size
    """Upright, with square pixels."""
    row: tuple[float, ...]
    """What the resampling kernel reads: its size, three channels, and their mixing into RGB."""
    memory: object
    """Whatever keeps those addresses valid."""

    @classmethod
    def of(
        cls, size: Size, channels: Sequence[Channel], mixing: Floats, memory: object
    ) -> "DeviceFrame":
        first, second, third = channels
        return cls(size, (*size, *first, *second, *third, *mixing.ravel().tolist()), memory)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size.height, self.size.width, 3


ROW_LENGTH = len(Size._fields) + 3 * len(Channel._fields) + _AS_IT_IS.size


def rgb_frame(planes: Tensor) -> DeviceFrame:
    """From uint8 (3, height, width), with any strides."""
    _, height, width = planes.shape
    address, (apart, down, across) = planes.data_ptr(), planes.stride()
    channels = [Channel(address + n * apart, across, down, width, height) for n in range(3)]
    return DeviceFrame.of(Size(width, height), channels, _AS_IT_IS, planes)


def upload(frame: Decoded, device: torch.device) -> DeviceFrame:
    def send(values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(device)

    if not isinstance(frame, Planes):
        return rgb_frame(send(frame).permute(2, 0, 1))
    planes = [send(plane) for plane in (frame.y, frame.u, frame.v)]
    size, mixing = Size(*frame.y.shape[::-1]), to_rgb(frame.standard, frame.full_range)
    return DeviceFrame.of(size, [Channel.of(plane) for plane in planes], mixing, planes)


def video_channels(frame: av.VideoFrame, turns: int) -> list[Channel]:
    """Y, U and V as NVDEC lays them out. Its deeper samples have their top 8 bits in one byte."""
    step = 2 if (frame.sw_format or frame.format).components[0].bits > 8 else 1
    channels = [
        Channel(plane.buffer_ptr + step - 1, step, plane.line_size, plane.width, plane.height)
        for plane in frame.planes
    ]
    if len(channels) == 2:  # U and V alternate in one plane
        address, _, *rest = channels.pop()
        channels += [Channel(address + offset, 2 * step, *rest) for offset in (0, step)]
    for _ in range(turns):
        channels = [channel.turned() for channel in channels]
    return channels
