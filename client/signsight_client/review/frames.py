"""Whole frames to go with the corrections' crops. Training pastes its signs on them."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av

from signsight_client.drawn.drive import FRAMES, draw_frame
from signsight_client.review.views import playable
from signsight_client.sources.containers import open_video
from signsight_client.sources.inputs import VIDEO_SUFFIXES
from signsight_core.detection import Pixels
from signsight_core.errors import FrameError
from signsight_core.media.demuxing import orientation, video_stream
from signsight_core.media.video_frames import upright
from signsight_drives.inventory.corrections import misread_spans
from signsight_drives.inventory.geopackage import Database

_MOST_FRAMES = 100
_MOST_FROM_A_FILE = 20
_SLACK_SECONDS = 1.0
_EMPTY_ROAD = range(FRAMES + 30, FRAMES + 190, 20)  # the drawn drive, past its last sign

log = logging.getLogger(__name__)


def road_frames(database: Database) -> Iterator[tuple[str, Pixels]]:
    """From the reviewed signs' videos or, if none is at hand, of a drawn road.

    None shows a sign that was misread: the starting model would teach its mistake again.
    """
    spans, videos = misread_spans(database), dict[int, Path]()
    for file in spans:
        path = playable(database, file) if len(videos) < _MOST_FRAMES else None
        if path and path.suffix.lower() in VIDEO_SUFFIXES:
            videos[file] = path
    has_any = False
    for file, path in videos.items():
        count = min(_MOST_FROM_A_FILE, _MOST_FRAMES // len(videos))
        for number, (time, pixels) in enumerate(_key_frames(path, count)):
            if not any(a - _SLACK_SECONDS <= time <= b + _SLACK_SECONDS for a, b in spans[file]):
                has_any = True
                yield f"file{file}_{number}", pixels
    if not has_any:
        log.warning(
            "No video of the reviewed signs is at hand, so the dataset's frames are drawn. "
            "For a better model, put pictures from your camera in its `frames` folder"
        )
        for number in _EMPTY_ROAD:
            yield f"drawn1_{number}", draw_frame(number).pixels


def _key_frames(path: Path, count: int) -> Iterator[tuple[float, Pixels]]:
    """Up to `count`, spread over the video, with their times. Damage ends them early."""
    with suppress(av.FFmpegError, OSError, FrameError), open_video(path) as container:
        stream, start, last = video_stream(container), container.start_time or 0, -math.inf
        for index in range(count):
            container.seek(start + (container.duration or 0) * index // count)
            frame = next(container.decode(stream), None)
            if frame and frame.time is not None and frame.time > last:
                last = frame.time
                yield last - start / av.time_base, upright(frame, orientation(stream, frame))
