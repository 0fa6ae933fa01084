"""Plain HTTP for machines: /metrics for Prometheus, and /ready for probes that speak no TLS."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler


@contextmanager
def status_page(
    host: str, port: int, metrics: CollectorRegistry, is_ready: Callable[[], bool]
) -> Iterator[int]:
    """Yields the port that it listens on."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            if self.path == "/ready":
                self.send_response(HTTPStatus.OK if is_ready() else HTTPStatus.SERVICE_UNAVAILABLE)
                self.send_header("Content-Length", "0")
                self.end_headers()
            else:
                super().do_GET()

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            """A probe that hangs up early is no news."""

    with Server((host, port), Handler) as page:
        threading.Thread(target=page.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield page.server_port
        finally:
            page.shutdown()
