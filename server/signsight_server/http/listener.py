"""HTTP's connections: how many may be open, and for how long they may say nothing."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable

from aiohttp import web

from signsight_server import security
from signsight_server.addresses import cannot_listen
from signsight_server.settings import Settings

HEADER_SECONDS = 10.0
"""For a TLS handshake, and for each request's headers."""
_SPARE_CONNECTIONS = 64
_READ_AHEAD = 2**16

# aiohttp's account of a malformed request quotes its headers, and so perhaps a token.
_UNHEARD = logging.Logger(__name__)
_UNHEARD.disabled = True


class Listener:
    """Made and used on the server's event loop."""

    def __init__(
        self, handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], settings: Settings
    ) -> None:
        """Takes the port at once. Connections wait until `start`."""
        self._handle, self._tls = handle, security.tls_context(settings)
        self._most_connections = settings.max_streams + _SPARE_CONNECTIONS
        self._at_work: set[object] = set()
        self._http = web.Server(
            self._answer,
            handler_cancellation=True,  # so that no worker examines what nobody waits for
            keepalive_timeout=HEADER_SECONDS,
            read_bufsize=_READ_AHEAD,
            max_headers=64,
            auto_decompress=False,
            access_log=None,
            logger=_UNHEARD,
        )
        self._accepting: asyncio.Server | None = None
        self._socket = _listen(settings)
        self.port: int = self._socket.getsockname()[1]

    async def start(self) -> None:
        self._accepting = await asyncio.get_running_loop().create_server(
            self._accept,
            sock=self._socket,
            ssl=self._tls,
            ssl_handshake_timeout=HEADER_SECONDS if self._tls else None,
            backlog=socket.SOMAXCONN,
        )

    async def stop(self, seconds: float = 0) -> None:
        """Takes no more requests, and gives those that have begun so long to end."""
        (self._accepting or self._socket).close()
        deadline = asyncio.get_running_loop().time() + seconds
        while self._at_work and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.02)
        await self._http.shutdown(0.1)

    def _accept(self) -> web.RequestHandler:
        """The oldest idle connection makes room, so that silent ones cannot shut others out."""
        connections = [each for each in self._http.connections if each.transport]
        if len(connections) >= self._most_connections:
            idle = next((each for each in connections if each not in self._at_work), None)
            if idle and idle.transport:
                idle.transport.abort()
                idle.force_close()
        return self._http()

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        self._at_work.add(connection := request.protocol)
        try:
            return await self._handle(request)
        finally:
            self._at_work.remove(connection)


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.host, settings.http_port or 0
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(
            address[:2],
            family=family,
            reuse_port=settings.processes > 1,
            dualstack_ipv6=host == "::",
        )
    except OSError as error:
        raise cannot_listen(host, port, "--http-port") from error
