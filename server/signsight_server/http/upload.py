"""Reads a request's picture and options, within the memory budget and at a fair pace."""

import asyncio
import io
from collections.abc import Iterable

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError
from multipart import (
    MultipartError,
    MultipartSegment,
    ParserLimitReached,
    PushMultipartParser,
    parse_options_header,
)

from signsight_core.errors import FrameTooLargeError, SettingError
from signsight_core.selection import sign_names
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.budget import SMALL_MESSAGE, Budget, NoRoom
from signsight_server.memory import MIB

STALL_SECONDS = 10.0
_LEAST_BYTES_A_SECOND = 2048
_OPTIONS = ("min_score", "signs")
_MOST_FIELDS = 16
_CHUNK_BYTES = 2**16


class Upload:
    """Memory is claimed as bytes arrive, so a promise to send many holds none."""

    def __init__(self, request: web.BaseRequest, budget: Budget) -> None:
        """Refuses at once what the headers show to be unacceptable."""
        self._request, self._budget = request, budget
        self._received = self._claimed = 0
        self._deadline = asyncio.timeout(None)
        self.filter = pb.Filter()
        self._set_options(request.query.items())
        self._check_size(size := request.content_length or 0)
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise web.HTTPUnsupportedMediaType(text="send the picture with no Content-Encoding")
        if size > SMALL_MESSAGE and not budget.has_room(size):
            raise NoRoom(f"a picture of {size / MIB:.0f} MiB")

    async def read(self) -> bytes:
        request = self._request
        is_waiting = request.headers.get("Expect", "").lower() == "100-continue"
        if is_waiting and request.version == HttpVersion11:
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        # Any other type is taken as a picture: curl calls one a URL-encoded form.
        is_form = request.content_type == "multipart/form-data"
        try:
            async with self._deadline:
                self._deadline.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
                picture = await (self._read_form() if is_form else self._read_body())
        except TimeoutError:
            raise web.HTTPRequestTimeout(text="the picture came too slowly") from None
        except (MultipartError, HttpProcessingError, web.RequestPayloadError) as error:
            error.__traceback__ = None  # it would keep the picture alive in a cycle
            raise SettingError(
                f"a form may have at most {_MOST_FIELDS} fields, with short headers"
                if isinstance(error, ParserLimitReached)
                else "the request's body is malformed or cut short"
            ) from None
        if not picture:
            raise SettingError("send a picture as the request's body, or as a form's one file")
        return picture

    def close(self) -> None:
        self._budget.release(self._claimed)

    async def _read_body(self) -> bytes:
        body = io.BytesIO()  # which gives its bytes up without a copy
        while chunk := await self._read_chunk(_CHUNK_BYTES):
            body.write(chunk)
        return body.getvalue()

    async def _read_form(self) -> bytes:
        """aiohttp's own reader can hold up the event loop for seconds on a body that is junk."""
        _, parameters = parse_options_header(self._request.headers["Content-Type"])
        form = PushMultipartParser(
            parameters.get("boundary", ""),
            max_segment_count=_MOST_FIELDS,
            header_charset="latin-1",  # so that a file's name may be any bytes
        )
        picture = b""
        async for event in form.parse_async(self._read_chunk, _CHUNK_BYTES):
            if isinstance(event, MultipartSegment):
                field, content = event, io.BytesIO()
            elif event is not None:
                content.write(event)
            elif field.name in _OPTIONS:
                if content.tell() > _CHUNK_BYTES:
                    raise SettingError(f"the field {field.name} is too long")
                self._set_options([(field.name, content.getvalue().decode(errors="replace"))])
            elif field.filename is not None and content.tell():
                if picture:
                    raise SettingError("send one picture in each request")
                picture = content.getvalue()
        return picture

    async def _read_chunk(self, most: int) -> bytes:
        chunk = await self._request.content.read(most)
        self._received += len(chunk)
        self._check_size(self._received)
        if self._received > SMALL_MESSAGE:
            self._budget.reserve(len(chunk), "this picture")
            self._claimed += len(chunk)
        # Each byte buys a little time, but none can be saved up for a long stall.
        earned = (self._deadline.when() or 0) + len(chunk) / _LEAST_BYTES_A_SECOND
        self._deadline.reschedule(min(earned, asyncio.get_running_loop().time() + STALL_SECONDS))
        return chunk

    def _check_size(self, size: int) -> None:
        if size > (limit := self._budget.max_message):
            raise FrameTooLargeError(f"too large: past the limit of {limit // MIB} MiB")

    def _set_options(self, options: Iterable[tuple[str, str]]) -> None:
        for name, value in options:
            if name == "signs":
                self.filter.signs.extend(sign_names(value))
            elif name != "min_score":
                raise SettingError(f"the only options are {' and '.join(_OPTIONS)}")
            elif value:
                try:
                    self.filter.min_score = float(value)
                except ValueError:
                    raise SettingError("min_score must be a number from 0 to 1") from None
