"""A web server for one person's browser, on this machine's loopback address.

Other users of the machine, and other sites in that browser, can reach the port too. So every
address begins with a secret, and a request must name this server as its host and its origin.
"""

import re
import secrets
import threading
import webbrowser
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import BinaryIO

_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for an SSH tunnel
_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")
_CHUNK_BYTES = 256 * 1024
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "strict-origin",  # a tile server must not learn the secret
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class LoopbackServer(ThreadingHTTPServer):
    def __init__(self, handler: type["GuardedHandler"], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), handler)
        self.prefix = f"/{secrets.token_urlsafe(16)}/"
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"


def open_browser(url: str) -> None:
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


class GuardedHandler(BaseHTTPRequestHandler):
    server: LoopbackServer
    timeout = 30

    def get(self, address: str) -> None:
        """`address` is what follows the secret, with any query."""
        self.send_error(HTTPStatus.NOT_FOUND)

    def post(self, address: str) -> None:
        self.send_error(HTTPStatus.NOT_FOUND)

    def do_GET(self) -> None:
        if self._admit():
            self.get(self.path.removeprefix(self.server.prefix))

    def do_POST(self) -> None:
        if self._admit():
            self.post(self.path.removeprefix(self.server.prefix))

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page was closed
            super().handle()

    def answer(self, kind: str, text: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        body = text.encode()
        self._begin(status, f"{kind}; charset=utf-8", len(body), {})
        self.wfile.write(body)

    def answer_file(self, kind: str, file: BinaryIO, headers: dict[str, str]) -> None:
        """Or the range of it that is asked for, which is how a browser seeks in a video."""
        size = file.seek(0, 2)
        status, start, end = HTTPStatus.OK, 0, size
        if (asked := _RANGE.fullmatch(self.headers.get("Range", ""))) and any(asked.groups()):
            first, last = asked.groups()
            start = int(first) if first else max(0, size - int(last))
            end = min(size, int(last) + 1) if first and last else size
            status, span = HTTPStatus.PARTIAL_CONTENT, f"{start}-{end - 1}"
            if start >= end:
                status, span, start, end = HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, "*", 0, 0
            headers = headers | {"Content-Range": f"bytes {span}/{size}"}
        self._begin(status, kind, end - start, headers | {"Accept-Ranges": "bytes"})
        file.seek(start)
        for offset in range(start, end, _CHUNK_BYTES):
            self.wfile.write(file.read(min(_CHUNK_BYTES, end - offset)))

    def log_message(self, *_: object) -> None:
        """Requests are no news, and their addresses hold the secret."""

    def _admit(self) -> bool:
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        prefix = self.server.prefix
        is_own = origin == f"http://{host}" or (origin is None and self.command == "GET")
        if not secrets.compare_digest(self.path[: len(prefix)].encode(), prefix.encode()):
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not (_HOST.fullmatch(host) and is_own):
            self.send_error(HTTPStatus.FORBIDDEN)
        else:
            return True
        return False

    def _begin(self, status: HTTPStatus, kind: str, length: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        own = {"Content-Type": kind, "Content-Length": str(length)}
        for name, value in (_HEADERS | own | headers).items():
            self.send_header(name, value)
        self.end_headers()
