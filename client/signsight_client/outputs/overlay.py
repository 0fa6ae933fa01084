"""Writes each source again with its signs boxed, and the limit in force."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from signsight_client.outputs.drawing import draw_detections
from signsight_client.outputs.output import Output
from signsight_client.outputs.panel import draw_panel
from signsight_client.sources.inputs import Source
from signsight_core.detection import Pixels
from signsight_core.errors import SettingError
from signsight_core.media.pictures import PICTURE_SUFFIXES
from signsight_core.media.video_writer import VideoWriter
from signsight_drives.watcher import Update

VIDEO_SUFFIX = ".mp4"


def plan_overlays(sources: Sequence[Source], target: Path) -> dict[str, Path]:
    """Where each source's overlay goes. `target` is a file for one source, or else a folder."""
    usable = [source for source in sources if not source.problem]
    suffix = target.suffix.lower()
    if target.is_dir() or not suffix:
        return _plan_folder(usable, target)
    if len(usable) > 1:
        raise SettingError(
            f"--overlay {target} is one file: for {len(usable)} inputs, name a folder"
        )
    for source in usable:
        allowed = [VIDEO_SUFFIX] if source.is_video else sorted(PICTURE_SUFFIXES)
        if suffix not in allowed:
            raise SettingError(f"the overlay of {source.path} must end in {' or '.join(allowed)}")
    return {str(source.path): target for source in usable}


def _plan_folder(sources: Sequence[Source], folder: Path) -> dict[str, Path]:
    plan = {}
    used: Counter[str] = Counter()
    for source in sources:
        name = source.name.with_suffix(VIDEO_SUFFIX) if source.is_video else source.name
        path = folder / name
        # Case is folded, because many file systems do so.
        while repeats := used[str(path).casefold()]:
            used[str(path).casefold()] += 1
            path = path.with_stem(f"{path.stem}-{repeats + 1}")
        used[str(path).casefold()] = 1
        plan[str(source.path)] = path
    return plan


def draw_overlay(update: Update, unit: str | None) -> Pixels:
    drawn = draw_detections(update.result.frame.pixels(), update.result.detections)
    if not update.clip.is_still:
        draw_panel(drawn, update, unit)
    return drawn


class OverlayWriter(Output):
    def __init__(self, plan: dict[str, Path], unit: str | None = None) -> None:
        self._plan, self._unit = plan, unit
        self._video: tuple[Path, VideoWriter] | None = None

    def frame(self, update: Update) -> None:
        """Results must come source by source."""
        frame, drawn = update.result.frame, draw_overlay(update, self._unit)
        path = self._plan[frame.source]
        if self._video is None or self._video[0] != path:
            self.close()
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix.lower() == VIDEO_SUFFIX:
                self._video = path, VideoWriter(path)
        if self._video:
            self._video[1].write(drawn, frame.time)
        else:
            Image.fromarray(drawn).save(path, quality=92)

    def close(self) -> None:
        if self._video:
            (_, writer), self._video = self._video, None
            writer.close()
