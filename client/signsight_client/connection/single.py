"""The tries at having one picture examined, for the sync and asyncio clients alike."""

from typing import NoReturn

import grpc

from signsight_client.connection import wire
from signsight_client.connection.pending import as_frame
from signsight_client.connection.retry import (
    GIVEN_UP,
    MOST_LOSSES,
    RetryPolicy,
    has_trailer,
    is_loss,
)
from signsight_core.detection import PictureLike
from signsight_core.errors import FrameError
from signsight_proto import FRAME_TRAILER
from signsight_proto.v1 import detection_pb2 as pb


class SinglePicture:
    def __init__(self, picture: PictureLike, wanted: pb.Filter, retries: RetryPolicy) -> None:
        self._frame, self._wanted, self.retries = as_frame(picture), wanted, retries
        self._losses = 0

    def request(self, *, compress: bool, limit: int) -> pb.DetectRequest:
        try:
            message = wire.frame_message(self._frame, compress=compress, limit=limit)
        except FrameError as error:
            self._refuse(str(error))
        return pb.DetectRequest(frame=message.frame, filter=self._wanted)

    def pause_after(self, error: grpc.RpcError) -> float:
        """Seconds to wait. Raises what to tell the user, if trying again is no use."""
        if has_trailer(error, FRAME_TRAILER):
            self._refuse(error.details() or "")
        if is_loss(error):
            self._losses += 1
            if self._losses == MOST_LOSSES:
                self._refuse(GIVEN_UP)
            self.retries.renew()
        return self.retries.pause_after(error)

    def _refuse(self, cause: str) -> NoReturn:
        source = self._frame.source
        raise FrameError(f"{source}: {cause}" if source else cause) from None
