"""The detector as programs and the server use it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from signsight_core.detection import (
    Box,
    Detection,
    PictureLike,
    Pixels,
    Size,
    Visibility,
)
from signsight_core.errors import FrameError, SettingError
from signsight_core.exiting import finished_before_exit
from signsight_core.geometry import crop_region
from signsight_core.media.pictures import as_source, check_pixels, encode_jpeg
from signsight_core.media.planes import Decoded, OnDevice
from signsight_core.media.video_format import VideoFormat
from signsight_core.media.video_frames import PacketDecoder
from signsight_core.selection import Selection
from signsight_models.canvas import canvases
from signsight_models.cascade import Candidate, Candidates, Cascade
from signsight_models.engine import Runtime
from signsight_models.loading import load_model
from signsight_models.manifest import DEFAULT_MODEL, Manifest, Precision

Detail = Literal["normal", "high"]

_DETAIL_SCALE = {"normal": 1, "high": 2}


@dataclass(frozen=True, slots=True)
class Findings:
    size: Size
    detections: list[Detection]
    truncated: bool = False
    """The frame may hold more signs than the model can return."""
    visibility: Visibility | None = None
    """If its selection asked for it."""


@dataclass(frozen=True, slots=True)
class BatchResult:
    """One batch: an outcome for each frame, and the seconds spent in each stage."""

    outcomes: list[Findings | FrameError]
    decode: float
    find: float
    read: float
    on_device: int = 0
    """How many of its frames a GPU's video decoder had left there."""


class Detector:
    """Finds and reads signs in this process. Any number of threads may share one."""

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        *,
        device: str = "auto",
        runtime: Runtime | None = None,
        precision: Precision | None = None,
        detail: Detail = "normal",
        trust_jpeg: bool = False,
    ) -> None:
        if detail not in _DETAIL_SCALE:
            raise SettingError(f"detail must be normal or high, not {detail!r}")
        folder = DEFAULT_MODEL if model is None else Path(model)
        self.manifest = Manifest.load(folder)
        self._long_side = self.manifest.long_side * _DETAIL_SCALE[detail]
        self.engine, self._backend = load_model(
            folder, self.manifest, self._long_side, device, runtime, precision, trust_jpeg
        )
        self._cascade = Cascade(self.manifest, self._backend, self._long_side)

    def detect(
        self,
        picture: PictureLike,
        *,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
    ) -> list[Detection]:
        """The signs in one picture, best first. Raises FrameError if it cannot be read."""
        (found,) = self.detect_batch([picture], min_score=min_score, signs=signs, crops=crops)
        if isinstance(found, FrameError):
            raise found
        return found

    def detect_batch(
        self,
        pictures: Sequence[PictureLike],
        *,
        min_score: float | None = None,
        signs: str | Iterable[str] = (),
        crops: bool = False,
    ) -> list[list[Detection] | FrameError]:
        """Each picture's signs. One that cannot be read gets a FrameError in its place."""
        selection = Selection.of(self.manifest, min_score, signs, crops)
        results: list[list[Detection] | FrameError] = []
        # On a CPU, faulting in the pages of several frames costs more than a batch saves.
        step = 1 if self.engine.device == "cpu" else self.engine.max_batch
        for start in range(0, len(pictures), step):
            batch = pictures[start : start + step]
            sources = [_source_or_error(picture) for picture in batch]
            with finished_before_exit():
                outcomes = self.infer(sources, [selection] * len(batch)).outcomes
            for picture, outcome in zip(batch, outcomes, strict=True):
                if isinstance(outcome, Findings):
                    results.append(outcome.detections)
                elif isinstance(picture, str | PathLike):
                    results.append(type(outcome)(f"{picture}: {outcome}"))
                else:
                    results.append(outcome)
        return results

    def read(self, picture: Pixels, box: Box) -> Detection | None:
        """The reader's best label for a box that is known to hold a sign."""
        frames = self._backend.load([check_pixels(picture)])
        return next(iter(self._cascade.read(frames, [[Candidate(box, 1, 0)]])[0]), None)

    def infer(
        self,
        sources: Sequence[bytes | Decoded | OnDevice | FrameError],
        selections: Sequence[Selection],
    ) -> BatchResult:
        """One batch, in which each frame has its own selection. Errors are passed through."""
        started = time.perf_counter()
        loading = iter(self._backend.load([s for s in sources if not isinstance(s, FrameError)]))
        loaded = [s if isinstance(s, FrameError) else next(loading) for s in sources]
        frames = [frame for frame in loaded if not isinstance(frame, FrameError)]
        decoded = time.perf_counter()
        candidates = self._cascade.find(
            frames, visibility=any(each.visibility for each in selections)
        )
        found = time.perf_counter()
        named = zip(self._cascade.read(frames, candidates), candidates, strict=True)
        outcomes = [
            frame if isinstance(frame, FrameError) else self._select(frame, *next(named), selection)
            for frame, selection in zip(loaded, selections, strict=True)
        ]
        seconds = decoded - started, found - decoded, time.perf_counter() - found
        return BatchResult(outcomes, *seconds, sum(hasattr(source, "memory") for source in sources))

    def video_decoder(self) -> Callable[[VideoFormat], PacketDecoder]:
        """Opens decoders whose pictures `infer` takes. It does not keep this model alive."""
        return self._backend.open_video

    def pixels(self, picture: Decoded | OnDevice) -> Pixels:
        """A decoder's picture as the networks see it."""
        (frame,) = self._backend.load([picture])
        return self._backend.region(frame, 0, 0, *self._backend.size(frame))

    def warm_up(self, thread: int = 0, threads: int = 1) -> None:
        """Prepare for every frame shape now. Threads that call this together share the work."""
        shapes = canvases(self._long_side)
        for size in dict.fromkeys([*shapes[thread::threads], shapes[0]]):
            blank = np.zeros((size.height, size.width, 3), np.uint8)
            frames = self._backend.load([encode_jpeg(blank)])
            self._cascade.find(frames)
        self._cascade.read(frames, [[Candidate((0, 0, 32, 32), 1, 0)]])

    def _select(
        self, frame: Any, detections: list[Detection], found: Candidates, selection: Selection
    ) -> Findings:
        size = self._backend.size(frame)
        wanted = [detection for detection in detections if selection.wants(detection)]
        if selection.crops:
            wanted = [replace(d, crop=self._crop(frame, d)) for d in wanted]
        return Findings(
            size, wanted, found.truncated, found.visibility if selection.visibility else None
        )

    def _crop(self, frame: Any, detection: Detection) -> bytes:
        return encode_jpeg(self._backend.region(frame, *crop_region(detection.box)))


def _source_or_error(picture: PictureLike) -> bytes | Pixels | FrameError:
    try:
        return as_source(picture)
    except FrameError as error:
        return error
