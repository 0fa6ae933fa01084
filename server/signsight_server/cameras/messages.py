"""Between the protocol's messages about cameras and the types of `signsight_drives`."""

from collections.abc import Iterable
from datetime import datetime
from typing import get_args

from signsight_core.detection import Detection, Visibility
from signsight_core.frames import Frame, FrameResult, ModelInfo
from signsight_drives.camera import CameraOptions
from signsight_drives.events import EventState, SignEvent
from signsight_drives.gps.route import Position
from signsight_drives.health import Health
from signsight_drives.watcher import Update
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.messages import write_detections
from signsight_server.monitoring.cameras import CameraStatus

_HEALTHS = {
    each: pb.CameraHealth.Value(f"CAMERA_HEALTH_{each.upper()}") for each in get_args(Health)
}
_STATES = {each: pb.SignState.Value(f"SIGN_STATE_{each.upper()}") for each in get_args(EventState)}


def to_options(settings: pb.CameraSettings) -> CameraOptions:
    wanted = settings.filter
    return CameraOptions(
        name=settings.camera,
        country=settings.country or None,
        min_score=wanted.min_score if wanted.HasField("min_score") else None,
        signs=tuple(wanted.signs),
        epoch=settings.epoch_us / 1e6 if settings.HasField("epoch_us") else None,
        is_live=settings.mode == pb.STREAM_MODE_LIVE,
        backwards=settings.rear,
        fov=settings.fov if settings.HasField("fov") else None,
    )


def to_position(place: pb.Position) -> Position:
    heading = place.heading if place.HasField("heading") else None
    return Position(place.latitude, place.longitude, heading)


def to_result(reply: pb.DetectStreamResponse, camera: str, model: ModelInfo | None) -> FrameResult:
    frame = Frame(b"", reply.time_us / 1e6, camera, reply.index)
    if not reply.HasField("result"):
        return FrameResult(frame, error=reply.error.message or None, skipped=True)
    result, seen = reply.result, reply.result.visibility
    detections = tuple(
        Detection(d.label, d.score, (d.box.x1, d.box.y1, d.box.x2, d.box.y2), d.crop or None)
        for d in result.detections
    )
    visibility = Visibility(seen.lit, seen.sharpness, tuple(seen.levels))
    return FrameResult(
        frame, result.width, result.height, detections, model=model, visibility=visibility
    )


def frame_reply(
    frame: pb.DetectStreamResponse, update: Update, unit: str
) -> pb.WatchCameraResponse:
    """`frame` is left with only what the client asked for."""
    result = update.result
    if frame.HasField("result"):
        if result.error:
            frame.error.code, frame.error.message = pb.ERROR_CODE_BAD_FRAME, result.error
        else:
            frame.result.ClearField("visibility")
            frame.result.ClearField("detections")
            write_detections(frame.result, result.detections)
    reply = pb.WatchCameraResponse(frame=frame, health=_HEALTHS[update.health])
    if update.events:
        reply.events.extend(map(event_message, update.events))
    if update.limit:
        limit = reply.limit
        limit.value, limit.unit = update.limit, unit
        limit.is_default = update.limit_origin == "default"
    clip, time = update.clip, result.frame.time
    position = clip.position(time)
    speed = clip.speed_kmh(time) if position else None
    _write_vehicle(reply.vehicle, clip.date_time(time), position, speed)
    return reply


def event_message(event: SignEvent) -> pb.SignEvent:
    message = pb.SignEvent(
        id=event.id,
        state=_STATES[event.state],
        label=event.label,
        score=event.score,
        track_id=event.track_id or 0,
        first_time_us=microseconds(event.first_time),
        last_time_us=microseconds(event.last_time),
        sign_error_m=event.sign_error_m,
        side=event.side or "",
        backwards=event.backwards,
        crop=event.crop or b"",
    )
    _write_vehicle(message.vehicle, event.utc, event.position, event.speed_kmh)
    if event.sign_position:
        _write_position(message.sign_position, event.sign_position)
    return message


def cameras_reply(statuses: Iterable[CameraStatus]) -> pb.ListCamerasResponse:
    return pb.ListCamerasResponse(
        cameras=(
            pb.CameraStatus(
                name=status.name,
                health=_HEALTHS[status.health],
                frame_rate=status.frame_rate,
                last_contact_us=microseconds(status.last_contact),
                connected=status.is_connected,
            )
            for status in statuses
        )
    )


def microseconds(seconds: float) -> int:
    return round(seconds * 1e6)


def _write_vehicle(
    vehicle: pb.Vehicle, utc: datetime | None, position: Position | None, speed_kmh: float | None
) -> None:
    if utc:
        vehicle.utc_us = microseconds(utc.timestamp())
    if position:
        _write_position(vehicle.position, position)
    if speed_kmh is not None:
        vehicle.speed_kmh = speed_kmh


def _write_position(place: pb.Position, position: Position) -> None:
    place.latitude, place.longitude = position.latitude, position.longitude
    if position.heading is not None:
        place.heading = position.heading
