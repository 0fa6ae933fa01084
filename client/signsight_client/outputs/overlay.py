"""Writes each source again with its signs boxed, and the limit in force."""

from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import av

from signsight_client.outputs.drawing import draw_detections
from signsight_client.outputs.output import Output, Totals
from signsight_client.outputs.overlay_files import MARK, VIDEO_SUFFIX, encode_picture
from signsight_client.outputs.panel import draw_panel
from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.files import has_content, whole_file, write_whole
from signsight_core.media.video_writer import VideoWriter
from signsight_drives.watcher import Update

_UNWRITABLE = (av.FFmpegError, OSError, ValueError, FrameError)


def draw_overlay(update: Update, unit: str | None) -> Pixels:
    result = update.result
    note = "more signs than the model can return" if result.truncated else None
    drawn = draw_detections(result.frame.pixels(), result.detections, note)
    if not update.clip.is_still:
        draw_panel(drawn, update, unit)
    return drawn


class OverlayWriter(Output):
    def __init__(self, plan: Mapping[str, Path], unit: str | None = None) -> None:
        self._plan, self._unit = plan, unit
        self._path: Path | None = None
        self._has_failed = False
        self._video: VideoWriter | None = None
        self._files = ExitStack()

    def frame(self, update: Update) -> None:
        """Results must come source by source. An overlay that fails is given up, alone."""
        frame = update.result.frame
        if (path := self._plan[frame.source]) != self._path:
            self._files.close()
            self._path, self._video, self._has_failed = path, None, False
        if self._has_failed:
            return
        drawn = draw_overlay(update, self._unit)
        try:
            self._write(path, drawn, frame.time)
        except _UNWRITABLE as error:
            self._has_failed = True
            with suppress(*_UNWRITABLE), self._files:
                raise  # through the open files, so that an earlier overlay stays
            raise FrameError(f"its overlay {path} cannot be written: {error}") from error

    def close(self, totals: Totals) -> None:
        self._files.close()

    def _write(self, path: Path, drawn: Pixels, time: float) -> None:
        if self._video is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix.lower() != VIDEO_SUFFIX:
                write_whole(path, encode_picture(drawn, path.suffix))
                return
            # A new video grows under its own name, where it is found after a power cut.
            target = self._files.enter_context(whole_file(path)) if has_content(path) else path
            self._video = self._files.enter_context(closing(VideoWriter(target, comment=MARK)))
        self._video.write(drawn, time)
