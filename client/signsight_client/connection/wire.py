"""Between the client's types and the protocol's messages."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from signsight_core.detection import Detection, Visibility
from signsight_core.errors import FrameTooLargeError, SignSightError
from signsight_core.frames import Frame, FrameResult, ModelInfo, Timings
from signsight_core.media.pictures import encode_jpeg
from signsight_core.media.video_format import VideoFormat
from signsight_core.selection import sign_names
from signsight_proto import CODEC_NAMES, MAX_MESSAGE_BYTES
from signsight_proto.v1 import detection_pb2 as pb

_OTHER_FIELDS = 2**14  # room in a message for all but its picture


class ServerError(SignSightError):
    """The server cannot be reached, or has ended a call."""


def filter_message(
    min_score: float | None,
    signs: str | Iterable[str],
    crops: bool,
    score_share: float = 1,
    *,
    visibility: bool = False,
) -> pb.Filter:
    names = sign_names(signs)
    return pb.Filter(
        min_score=min_score,
        signs=names,
        crops=crops,
        score_share=score_share,
        visibility=visibility,
    )


def settings_message(
    wanted: pb.Filter, *, live: bool, answer_after: float | None
) -> pb.DetectStreamRequest:
    return pb.DetectStreamRequest(
        settings=pb.StreamSettings(
            mode=pb.STREAM_MODE_LIVE if live else pb.STREAM_MODE_LOSSLESS,
            filter=wanted,
            describe_model=True,
            answer_after_us=None if answer_after is None else _microseconds(answer_after),
        )
    )


def frame_message(
    frame: Frame, *, compress: bool, limit: int = MAX_MESSAGE_BYTES
) -> pb.DetectStreamRequest:
    """Raises FrameError for a frame that cannot be sent: one too large would end the stream."""
    if isinstance(frame.picture, str | PathLike):
        with suppress(OSError):  # reading it says why
            check_length(Path(frame.picture).stat().st_size, limit)
    source = frame.content()
    if not isinstance(source, bytes) and (compress or source.nbytes > limit - _OTHER_FIELDS):
        source = encode_jpeg(source)
    request = pb.DetectStreamRequest()
    request.frame.time_us = _microseconds(frame.time)
    if not isinstance(source, bytes):
        raw = request.frame.raw
        raw.height, raw.width = source.shape[:2]
        raw.format, raw.data = pb.PIXEL_FORMAT_RGB, source.tobytes()
    else:
        check_length(len(source), limit)
        request.frame.picture = source
    return request


def packet_message(
    data: bytes, time: float, video: VideoFormat | None, *, key: bool, wanted: bool
) -> pb.DetectStreamRequest:
    request = pb.DetectStreamRequest()
    request.frame.time_us, packet = _microseconds(time), request.frame.packet
    packet.data, packet.key, packet.decode_only = data, key, not wanted
    if video is not None:
        packet.format.CopyFrom(format_message(video))
    return request


def check_length(size: int, limit: int) -> None:
    if size > limit - _OTHER_FIELDS:
        raise FrameTooLargeError(f"too large: past the limit of {limit >> 20} MiB")


def to_result(frame: Frame, reply: pb.DetectStreamResponse, model: ModelInfo | None) -> FrameResult:
    if reply.HasField("error"):
        return FrameResult(frame, error=reply.error.message)
    if reply.HasField("skipped"):
        return FrameResult(frame, skipped=True)
    result, took, seen = reply.result, reply.result.timings, reply.result.visibility
    return FrameResult(
        frame,
        result.width,
        result.height,
        to_detections(result, model.labels if model else ()),
        Timings(took.queue_ms, took.decode_ms, took.find_ms, took.read_ms, took.batch_size),
        truncated=result.truncated,
        model=model,
        visibility=Visibility(seen.lit, seen.sharpness, tuple(seen.levels))
        if seen.levels
        else None,
    )


def to_model_info(model: pb.DescribeModelResponse) -> ModelInfo:
    return ModelInfo(
        model.name,
        tuple(model.labels),
        tuple(model.default_signs),
        round(model.min_score, 6),
        model.device,
        model.runtime,
        model.precision,
    )


def to_detections(result: pb.Result, labels: Sequence[str]) -> tuple[Detection, ...]:
    """`labels` are the model's."""
    return tuple(_to_detection(detection, labels) for detection in result.detections)


def _to_detection(detection: pb.Detection, labels: Sequence[str]) -> Detection:
    box = detection.box
    corners = box.x1, box.y1, box.x2, box.y2
    label = detection.label
    class_id = labels.index(label) if label in labels else None
    return Detection(label, detection.score, corners, detection.crop or None, class_id=class_id)


def _microseconds(seconds: float) -> int:
    return round(seconds * 1e6)


def format_message(video: VideoFormat) -> pb.VideoFormat:
    return pb.VideoFormat(
        codec=next(codec for codec, name in CODEC_NAMES.items() if name == video.codec),
        extradata=video.extradata,
        rotation=video.orientation.rotation,
        pixel_aspect=video.orientation.pixel_aspect,
        matrix=video.matrix,
        full_range=video.full_range,
    )
