"""Between the protocol's messages and the detector's types."""

from collections.abc import Iterable
from typing import TypeAlias

import cv2
import numpy as np

from signsight_core.detection import Detection, Pixels
from signsight_core.errors import FrameError, FrameTooLargeError
from signsight_core.media.pictures import check_size
from signsight_core.media.planes import Decoded, OnDevice
from signsight_core.media.video_format import Orientation, VideoFormat
from signsight_models.detector import Findings
from signsight_proto import CODEC_NAMES
from signsight_proto.v1 import detection_pb2 as pb

Source: TypeAlias = bytes | Decoded | OnDevice | FrameError


class InternalFrameError(FrameError):
    """The server's own fault, met while examining this frame."""


def to_source(frame: pb.Frame) -> Source:
    kind = frame.WhichOneof("content")
    if kind == "packet":
        return FrameError("video packets need a stream")
    if kind != "raw":
        return frame.picture
    try:
        return _raw_pixels(frame.raw)
    except FrameError as error:
        return error


def to_video_format(video: pb.VideoFormat) -> VideoFormat | None:
    """None for a codec that is not served."""
    if video.codec not in CODEC_NAMES:
        return None
    return VideoFormat(
        CODEC_NAMES[video.codec],
        video.extradata,
        Orientation(video.rotation, video.pixel_aspect or 1),
        video.matrix if video.HasField("matrix") else None,
        video.full_range,
    )


def _raw_pixels(raw: pb.RawPixels) -> Pixels:
    check_size(raw.width, raw.height)
    if raw.format not in (pb.PIXEL_FORMAT_RGB, pb.PIXEL_FORMAT_BGR):
        raise FrameError("raw pixels need a format: RGB or BGR")
    pixels = np.frombuffer(raw.data, np.uint8)
    if pixels.size != raw.width * raw.height * 3:
        raise FrameError(
            f"{raw.width}x{raw.height} raw pixels take {raw.width * raw.height * 3} bytes, "
            f"not {pixels.size}"
        )
    picture = pixels.reshape(raw.height, raw.width, 3)
    if raw.format == pb.PIXEL_FORMAT_BGR:
        return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), np.uint8)
    return picture


def write_outcome(reply: pb.DetectStreamResponse, outcome: Findings | FrameError) -> None:
    if isinstance(outcome, FrameError):
        codes = {
            FrameTooLargeError: pb.ERROR_CODE_TOO_LARGE,
            InternalFrameError: pb.ERROR_CODE_INTERNAL,
        }
        reply.error.code = codes.get(type(outcome), pb.ERROR_CODE_BAD_FRAME)
        reply.error.message = str(outcome)
        # Its tracebacks make a cycle that would keep the whole batch's pixels, and the model.
        outcome.__traceback__ = outcome.__cause__ = outcome.__context__ = None
        return
    result = reply.result
    result.width, result.height = outcome.size
    result.truncated = outcome.truncated
    if visibility := outcome.visibility:
        result.visibility.lit, result.visibility.sharpness = visibility.lit, visibility.sharpness
        result.visibility.levels.extend(visibility.levels)
    write_detections(result, outcome.detections)


def write_detections(result: pb.Result, detections: Iterable[Detection]) -> None:
    for detection in detections:
        entry = result.detections.add(
            label=detection.label,
            score=detection.score,
            crop=detection.crop,
            track_id=detection.track_id,
        )
        box = entry.box
        box.x1, box.y1, box.x2, box.y2 = detection.box
