"""Plain HTTP for machines: /metrics for Prometheus, and /ready for probes that speak no TLS."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from signsight_core.errors import SignSightError
from signsight_server.addresses import host_and_port

log = logging.getLogger(__name__)


@contextmanager
def status_page(
    host: str, port: int, metrics: CollectorRegistry, is_ready: Callable[[], bool]
) -> Iterator[None]:
    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/ready":
                self.send_response(HTTPStatus.OK if is_ready() else HTTPStatus.SERVICE_UNAVAILABLE)
                self.send_header("Content-Length", "0")
                self.end_headers()
            elif path == "/metrics":
                super().do_GET()
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            """A probe that hangs up early is no news."""

    try:
        page = Server((host, port), Handler)
    except OSError as error:
        raise SignSightError(
            f"cannot serve metrics on {host_and_port(host, port)}: {error.strerror}. "
            "Choose another --metrics-port"
        ) from error
    log.info("Metrics at http://%s/metrics", host_and_port(host, page.server_port))
    with page:
        threading.Thread(target=page.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield
        finally:
            page.shutdown()
