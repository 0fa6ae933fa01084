"""What each path answers."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus

from aiohttp import web

from signsight_core.detection import Detection
from signsight_core.errors import FrameTooLargeError, SettingError
from signsight_core.pages import render_page
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.budget import NoRoom
from signsight_server.http.origins import check_host, check_origin
from signsight_server.http.upload import Upload
from signsight_server.monitoring.metrics import Metrics
from signsight_server.security import BAD_TOKEN, TokenCheck
from signsight_server.service import Busy, DetectionService
from signsight_server.settings import Settings

log = logging.getLogger(__name__)

_STATUS = {
    pb.ERROR_CODE_BAD_FRAME: HTTPStatus.BAD_REQUEST,
    pb.ERROR_CODE_TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    pb.ERROR_CODE_INTERNAL: HTTPStatus.INTERNAL_SERVER_ERROR,
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Server": "signsight",
    "X-Content-Type-Options": "nosniff",
}

_Handler = Callable[[web.BaseRequest], Awaitable[web.Response]]


class Api:
    def __init__(
        self,
        service: DetectionService,
        settings: Settings,
        metrics: Metrics,
        tokens: TokenCheck | None,
    ) -> None:
        self._service, self._settings = service, settings
        self._metrics, self._tokens = metrics, tokens
        self._page = render_page("signsight_server", "front.html", needs_token=bool(tokens))
        self._routes: dict[str, tuple[tuple[str, ...], _Handler]] = {
            "/": (("GET", "HEAD"), self._front_page),
            "/v1/cameras": (("GET", "HEAD"), self._cameras),
            "/v1/detect": (("POST",), self._detect),
        }

    async def handle(self, request: web.BaseRequest) -> web.Response:
        try:
            response = await self._route(request)(request)
        except web.HTTPException as error:
            response = _error(error.status, error.text)
            error.headers.popall("Content-Type", None)
            response.headers.update(error.headers)
        except SettingError as error:
            response = _error(HTTPStatus.BAD_REQUEST, error)
        except FrameTooLargeError as error:
            response = _error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, error)
        except (Busy, NoRoom) as error:
            error.__traceback__ = None  # it would keep the picture alive in a cycle
            self._metrics.refuse("busy" if isinstance(error, Busy) else "memory")
            response = _error(HTTPStatus.SERVICE_UNAVAILABLE, error)
            response.headers["Retry-After"] = "1"
        except ConnectionError:
            raise
        except Exception:
            log.exception("An HTTP request has failed")
            response = _error(HTTPStatus.INTERNAL_SERVER_ERROR, "see the server's log")
        response.headers.update(_HEADERS)
        if not request.content.at_eof():  # what is left of the body may never come
            response.force_close()
        return response

    def _route(self, request: web.BaseRequest) -> _Handler:
        """Refuses a request by its headers, before any of its body is read."""
        check_host(request, self._settings)
        if request.path not in self._routes:
            raise web.HTTPNotFound(text=f"the paths are {', '.join(self._routes)}")
        methods, handler = self._routes[request.path]
        if request.method not in methods:
            raise web.HTTPMethodNotAllowed(request.method, methods, text=f"use {methods[0]}")
        if request.path != "/":  # the page holds no data, and asks for the token
            check_origin(request)
            if self._tokens and not self._tokens.admits(request.headers.get("Authorization", "")):
                raise web.HTTPUnauthorized(text=BAD_TOKEN, headers={"WWW-Authenticate": "Bearer"})
        return handler

    async def _front_page(self, _request: web.BaseRequest) -> web.Response:
        return web.Response(text=self._page, content_type="text/html")

    async def _cameras(self, _request: web.BaseRequest) -> web.Response:
        listed, now = await self._service.list_cameras(), time.time()
        return web.json_response({"cameras": [_camera_record(c, now) for c in listed.cameras]})

    async def _detect(self, request: web.BaseRequest) -> web.Response:
        with closing(Upload(request, self._service.intake.budget)) as upload:
            async with self._service.picture_call():
                picture = await upload.read()
                reply = await self._service.examine(upload.filter, picture, len(picture))
        if reply.HasField("error"):
            return _error(_STATUS[reply.error.code], reply.error.message)
        result = reply.result
        found = [
            Detection(d.label, d.score, (d.box.x1, d.box.y1, d.box.x2, d.box.y2))
            for d in result.detections
        ]
        return web.json_response(
            {
                "width": result.width,
                "height": result.height,
                "detections": [detection.to_record() for detection in found],
                "truncated": result.truncated,
            }
        )


def _camera_record(camera: pb.CameraStatus, now: float) -> dict[str, object]:
    contact = camera.last_contact_us / 1e6
    return {
        "name": camera.name,
        "health": pb.CameraHealth.Name(camera.health).removeprefix("CAMERA_HEALTH_").lower(),
        "frame_rate": round(camera.frame_rate, 1),
        "connected": camera.connected,
        "last_contact": datetime.fromtimestamp(contact, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "seconds_since_contact": round(max(0, now - contact), 1),  # a browser's clock may be wrong
    }


def _error(status: int, cause: object) -> web.Response:
    return web.json_response({"error": str(cause)}, status=status)
