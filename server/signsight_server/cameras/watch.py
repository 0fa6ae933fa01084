"""One `WatchCamera` call: what it adds to a stream's requests and replies."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from signsight_core.errors import SettingError
from signsight_drives.camera import Camera
from signsight_drives.events import SignEvent
from signsight_drives.resume import TokenError
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.cameras import messages
from signsight_server.job import Job
from signsight_server.model import Model
from signsight_server.monitoring.cameras import Contact

OnPassed: TypeAlias = Callable[[Sequence[SignEvent]], Awaitable[None]]

_CANCEL_SECONDS = 0.1


class Watch:
    """The `Dialogue` of a camera's stream."""

    request_type = pb.WatchCameraRequest

    def __init__(
        self, settings: pb.CameraSettings, model: Model, context: Any, on_passed: OnPassed | None
    ) -> None:
        """Raises SettingError."""
        options = messages.to_options(settings)
        self.name, self.contact = options.name, Contact()
        self._context, self._on_passed = context, on_passed
        self._is_resumed = bool(settings.resume_token)
        with self._blaming_token():
            self._camera = camera = Camera(model.info, options, settings.resume_token)
            self.stream_settings = pb.StreamSettings(
                mode=settings.mode,
                filter=pb.Filter(
                    min_score=camera.wanted["min_score"],
                    score_share=camera.wanted["score_share"],
                    signs=[camera.wanted["signs"]],
                    crops=settings.filter.crops,
                    visibility=True,
                ),
                answer_after_us=None if camera.time is None else messages.microseconds(camera.time),
            )

    def frame_in(self, request: pb.WatchCameraRequest) -> pb.Frame | None:
        if request.HasField("fix"):
            fix = request.fix
            self._camera.add_fix(fix.time_us / 1e6, messages.to_position(fix.position))
            return None
        return request.frame

    async def answer(self, job: Job) -> None:
        result = messages.to_result(job.reply, self.name, job.model.info if job.model else None)
        with self._blaming_token():
            update = self._camera.update(result)
            reply = messages.frame_reply(job.reply, update, self._camera.unit)
            reply.resume_token = self._camera.token_after(update)
        self.contact.note_frame(update.health, was_examined=job.reply.HasField("result"))
        if update.events:
            await self._hand_on(update.events)
        await self._context.write(reply)

    async def finish(self) -> None:
        with self._blaming_token():
            events = self._camera.finish()
            reply = pb.WatchCameraResponse(events=map(messages.event_message, events))
        if events and self._on_passed:
            # A call that is cut looks closed until gRPC cancels this task. Its camera will carry
            # on elsewhere, where these signs are yet to be passed.
            await asyncio.sleep(_CANCEL_SECONDS)
            await self._hand_on(events)
        await self._context.write(reply)

    async def _hand_on(self, events: Sequence[SignEvent]) -> None:
        """Before the reply, whose token would let the client go on without them."""
        if self._on_passed and (passed := [each for each in events if each.state == "passed"]):
            await self._on_passed(passed)

    @contextmanager
    def _blaming_token(self) -> Iterator[None]:
        """A forged token may pass its checks, and yet hold numbers that no drive could give."""
        try:
            yield
        except SettingError:
            raise
        except (ArithmeticError, LookupError, ValueError):
            if not self._is_resumed:
                raise
            raise TokenError("is not valid") from None
