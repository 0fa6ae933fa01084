"""What the small networks that look at crops are built from."""

from torch import Tensor, nn

_LEAST_SPREAD = 3.0  # grey levels; keeps a blank crop's noise from being blown up


def standardised(crops: Tensor) -> Tensor:
    """uint8 (n, side, side, 3) as channels first, the same whatever their exposure."""
    pixels = crops.float()
    centred = pixels - pixels.mean(dim=(1, 2, 3), keepdim=True)
    spread = (centred * centred).mean(dim=(1, 2, 3), keepdim=True).sqrt() + _LEAST_SPREAD
    return (centred / spread).permute(0, 3, 1, 2)


def block(before: int, channels: int, kernel: int, stride: int, padding: int) -> list[nn.Module]:
    convolution = nn.Conv2d(before, channels, kernel, stride, padding, bias=False)
    return [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
