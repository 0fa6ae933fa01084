"""What a client sends, and what it gets back."""

from dataclasses import dataclass, field

from signsight_core.detection import Detection, PictureLike, Pixels, Visibility
from signsight_core.errors import FrameError
from signsight_core.media.packets import Packet
from signsight_core.media.pictures import as_source, decode_picture


@dataclass(frozen=True, slots=True)
class Frame:
    picture: PictureLike | Packet | FrameError = field(repr=False)
    """An error stands in for a frame that its source could not produce."""
    time: float = 0
    """Seconds from the source's first frame."""
    source: str = ""
    number: int = 0
    """Its place in its source, from 0."""

    def content(self) -> bytes | Pixels:
        """A picture file's bytes, or checked pixels. Raises FrameError if there are neither."""
        if isinstance(self.picture, FrameError):
            raise self.picture
        if isinstance(self.picture, Packet):
            return self.picture.track.pixels(self.picture)
        return as_source(self.picture)

    def pixels(self) -> Pixels:
        content = self.content()
        return decode_picture(content) if isinstance(content, bytes) else content


@dataclass(frozen=True, slots=True)
class Timings:
    """The server's milliseconds in each stage, for the batch that the frame was in."""

    queue: float
    decode: float
    find: float
    read: float
    batch_size: int


@dataclass(frozen=True)
class ModelInfo:
    name: str
    labels: tuple[str, ...]
    default_signs: tuple[str, ...]
    min_score: float
    device: str
    runtime: str
    precision: str


@dataclass(frozen=True, slots=True)
class FrameResult:
    """A frame was examined, unless it has an error or was skipped."""

    frame: Frame
    width: int = 0
    height: int = 0
    detections: tuple[Detection, ...] = ()
    timings: Timings | None = None
    error: str | None = None
    skipped: bool = False
    truncated: bool = False
    """The frame may hold more signs than the model can return. The least sure are missing."""
    model: ModelInfo | None = field(default=None, repr=False)
    """The model that examined it, which changes when the server reloads."""
    visibility: Visibility | None = field(default=None, repr=False)
    """What it shows of its camera's health, if that was asked for."""
