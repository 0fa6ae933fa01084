"""Starts and stops a server."""

import asyncio
import logging
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

import cv2
import grpc
from prometheus_client import start_http_server

from signsight_models import VERSION
from signsight_models.detector import Detector
from signsight_models.errors import SettingError
from signsight_proto import CHANNEL_OPTIONS, KEEPALIVE_MS
from signsight_proto.v1 import detection_pb2_grpc
from signsight_server.metrics import Metrics
from signsight_server.service import DetectionService
from signsight_server.settings import Settings
from signsight_server.workers import Workers

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 10
_OPTIONS = (
    *CHANNEL_OPTIONS,
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 3),
)


@asynccontextmanager
async def serving(detector: Detector, settings: Settings) -> AsyncIterator[str]:
    """Yields the server's address once it is warm. On leaving, open calls get time to finish."""
    cv2.setNumThreads(1)  # every core has a worker already
    metrics = Metrics(detector, VERSION)
    workers = Workers(
        detector,
        metrics,
        settings.workers or detector.engine.workers,
        settings.max_batch or detector.engine.max_batch,
    )
    server = grpc.aio.server(options=_OPTIONS)
    service: Any = DetectionService(detector, workers, metrics, settings)
    detection_pb2_grpc.add_DetectionServiceServicer_to_server(service, server)
    async with AsyncExitStack() as stack:
        address = _listen(server, settings)
        if settings.metrics_port is not None:
            stack.enter_context(_metrics_page(metrics, settings.host, settings.metrics_port))
        stack.push_async_callback(workers.stop)
        await workers.start(warm=not settings.private)
        stack.push_async_callback(server.stop, 0 if settings.private else _DRAIN_SECONDS)
        if not settings.private:
            from signsight_server.standard_services import health_and_reflection

            await stack.enter_async_context(health_and_reflection(server))
        await server.start()
        yield address


def serve(detector: Detector, settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C."""

    async def until_signalled() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with serving(detector, settings) as address:
            log.info("Serving %s. Ready at %s", detector.manifest.name, address)
            await stop.wait()
            log.info("Stopping")

    asyncio.run(until_signalled())


@contextmanager
def private_server(detector: Detector) -> Iterator[str]:
    """A server on a thread of this process and a free loopback port. Yields its address."""
    address: Future[str] = Future()
    finished: Future[None] = Future()

    async def until_finished() -> None:
        try:
            settings = Settings(port=0, metrics_port=None, private=True)
            async with serving(detector, settings) as listening:
                address.set_result(listening)
                await asyncio.wrap_future(finished)
        except Exception as error:
            address.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=(until_finished(),), daemon=True)
    thread.start()
    try:
        yield address.result()
    finally:
        finished.set_result(None)
        thread.join()


def _listen(server: grpc.aio.Server, settings: Settings) -> str:
    try:
        port = server.add_insecure_port(_address(settings.host, settings.port))
    except RuntimeError as error:
        raise SettingError(
            f"cannot listen on {_address(settings.host, settings.port)}: the port is in use, "
            "or the address is not this machine's. Choose another --port or --host"
        ) from error
    return _address(settings.host, port)


@contextmanager
def _metrics_page(metrics: Metrics, host: str, port: int) -> Iterator[None]:
    try:
        page, _ = start_http_server(port, host, metrics.registry)
    except OSError as error:
        raise SettingError(
            f"cannot serve metrics on {_address(host, port)}: {error.strerror}. "
            "Choose another --metrics-port"
        ) from error
    log.info("Metrics at http://%s/metrics", _address(host, page.server_port))
    with page:
        try:
            yield
        finally:
            page.shutdown()


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
