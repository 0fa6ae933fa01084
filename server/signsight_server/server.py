"""Starts and stops a server."""

import asyncio
import atexit
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2
import grpc

from signsight_core.cores import usable_cores
from signsight_core.errors import SettingError, SignSightError
from signsight_models.detector import Detector
from signsight_proto import CHANNEL_OPTIONS, KEEPALIVE_MS
from signsight_server import memory, security
from signsight_server.addresses import cannot_listen, host_and_port, page_url
from signsight_server.budget import Budget
from signsight_server.monitoring.metrics import Metrics
from signsight_server.monitoring.status_page import status_page
from signsight_server.service import DetectionService
from signsight_server.settings import Settings
from signsight_server.workers import Workers

if TYPE_CHECKING:
    from signsight_server.http.listener import Listener

log = logging.getLogger(__name__)

HAND_OVER_SECONDS = 3
_BRIEF_GRACE = 0.25  # with none, gRPC cancels even a closing connection, and logs that as an error
_STOPPING_SECONDS = 10
RELOAD_FAILED = "The old model stays, because the new one cannot be used: %s"
_OPTIONS = (
    *CHANNEL_OPTIONS,
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 3),
)


class Server:
    """Made and run on one event loop."""

    def __init__(self, detector: Detector, settings: Settings) -> None:
        security.check_exposure(settings)
        cv2.setNumThreads(1)  # every core has a worker already
        if not settings.private:  # whose process is its user's
            memory.limit_arenas(max(2, usable_cores() // settings.processes))
        self._settings, self._metrics = settings, Metrics(detector)
        budget = Budget(settings)
        self._metrics.memory_budget.set_function(lambda: budget.capacity)
        self._metrics.memory_claimed.set_function(lambda: budget.reserved + budget.lent)
        self._workers = Workers(detector, self._metrics, settings, budget)
        self._service = DetectionService(self._workers, self._metrics, settings, budget)
        # Only among siblings, or a second server would silently share the port.
        sharing = {"grpc.so_reuseport": int(settings.processes > 1)}
        options = list((dict(_OPTIONS) | budget.grpc_options | sharing).items())
        if settings.stream_seconds:  # a balancer of connections needs those to end too
            options.append(("grpc.max_connection_age_ms", round(settings.stream_seconds * 1e3)))
        self._tokens = (
            security.TokenCheck(settings.tokens, self._metrics) if settings.tokens else None
        )
        checks = [self._tokens] if self._tokens else []
        self._grpc = grpc.aio.server(options=options, interceptors=checks)
        self._grpc.add_generic_rpc_handlers([self._service.handler()])
        self._http: Listener | None = None
        self._loop = asyncio.get_running_loop()
        self._is_ready = self._has_old_tokens = False
        self._next: Detector | None = None
        self._reloading = asyncio.Lock()

    async def run(self, on_ready: Callable[[str], object], stop: asyncio.Future[Any]) -> None:
        """Serve until `stop`, then let open calls finish. Raises if a worker is lost."""
        settings = self._settings
        async with AsyncExitStack() as stack:
            address = self._listen()
            if settings.metrics_port is not None:
                self.watch_gpu()
                registry, port = self._metrics.registry, settings.metrics_port
                stack.enter_context(
                    status_page(settings.host, port, registry, lambda: self._is_ready)
                )
            if settings.send:
                from signsight_server.delivery import delivering

                storing = delivering(settings.send, self._metrics)
                self._service.on_passed = await stack.enter_async_context(storing)
            stack.push_async_callback(self._workers.stop)
            if settings.http_port is not None:
                self._http = self._listen_for_http()
                stack.push_async_callback(self._http.stop)
            await self._workers.start(warm=not settings.private)
            failure = asyncio.create_task(self._workers.failure())
            stack.callback(failure.cancel)
            stack.push_async_callback(
                lambda: (
                    self._grpc.stop(_BRIEF_GRACE)
                    if settings.private or failure.done()
                    else self._drain()
                )
            )
            if not settings.private:
                from signsight_server.standard_services import health_and_reflection

                await stack.enter_async_context(health_and_reflection(self._grpc))
                stack.callback(asyncio.create_task(self._service.intake.watch()).cancel)
                memory.settle()
            await self._grpc.start()
            if self._http:
                await self._http.start()
            self._is_ready = True
            on_ready(address)
            await asyncio.wait([stop, failure], return_when=asyncio.FIRST_COMPLETED)
            self._is_ready = False
            if failure.done():
                raise SignSightError(f"the server has stopped, because {failure.result()}")

    async def reload(self, load: Callable[[], Detector]) -> None:
        """Serve the model that `load` gives, once it is warm. If it fails, the old one stays."""
        async with self._reloading:
            error = await asyncio.to_thread(self.load_next, load)
            await self.end_reload(use=error is None)
            if error is None:
                log.info("Now serving %s", self._workers.detector.manifest.name)
            else:
                log.error(RELOAD_FAILED, error)

    def load_next(self, load: Callable[[], Detector]) -> str | None:
        """Loads and warms a model, on any thread but the loop's. Returns why it could not.

        First it moves to the new tokens, whatever becomes of the model.
        """
        self._reload_tokens()
        try:
            detector = load()
            detector.warm_up()
        except Exception as error:
            return str(error) or repr(error)
        self._next = detector
        return None

    async def end_reload(self, *, use: bool) -> None:
        """Moves to the model that `load_next` gave, or forgets it."""
        old = [self._workers.detector]
        if use and self._next:
            self._service.use(self._next)
        self._next = None
        self._metrics.reload_failed.set(not use or self._has_old_tokens)
        await asyncio.to_thread(old.clear)  # freeing a GPU's graphs would hold up the loop

    @property
    def metrics(self) -> Metrics:
        return self._metrics

    def watch_gpu(self) -> None:
        if (device := self._workers.detector.engine.device) != "cpu":
            self._metrics.watch_gpu(device)

    def _reload_tokens(self) -> None:
        if not (self._tokens and self._settings.read_tokens):
            return
        try:
            self._loop.call_soon_threadsafe(self._tokens.use, self._settings.read_tokens())
            self._has_old_tokens = False
        except (SettingError, OSError) as error:
            log.error("The old tokens stay, because the new ones cannot be used: %s", error)
            self._has_old_tokens = True

    async def _drain(self) -> None:
        log.info("Stopping")
        seconds = self._settings.drain_seconds
        asyncio.get_running_loop().call_later(seconds, self._service.hand_over_streams)
        http = [self._http.stop(seconds)] if self._http else []
        await asyncio.gather(self._grpc.stop(seconds + HAND_OVER_SECONDS), *http)

    def _listen_for_http(self) -> "Listener":
        from signsight_server.http.api import Api
        from signsight_server.http.listener import Listener

        api = Api(self._service, self._settings, self._metrics, self._tokens)
        listener = Listener(api.handle, self._settings)
        log.info("HTTP at %s", page_url(self._settings, listener.port))
        return listener

    def _listen(self) -> str:
        host, credentials = self._settings.host, security.credentials(self._settings)
        wanted = host_and_port(host, self._settings.port)
        try:
            if credentials:
                return host_and_port(host, self._grpc.add_secure_port(wanted, credentials))
            return host_and_port(host, self._grpc.add_insecure_port(wanted))
        except RuntimeError as error:
            raise cannot_listen(host, self._settings.port) from error


def serve(
    detector: Detector, settings: Settings, reload: Callable[[], Detector] | None = None
) -> None:
    """Serve until SIGTERM or Ctrl-C. On SIGHUP, move to the model that `reload` gives."""
    name = detector.manifest.name

    async def make(first: Detector) -> Server:
        return Server(first, settings)

    async def until_signalled(server: Server) -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        if reload and hasattr(signal, "SIGHUP"):
            signal.signal(
                signal.SIGHUP,
                lambda *_: asyncio.run_coroutine_threadsafe(server.reload(reload), loop),
            )
        await server.run(
            lambda address: log.info("Serving %s. Ready at %s", name, address),
            asyncio.create_task(stop.wait()),
        )

    with asyncio.Runner() as runner:
        server = runner.run(make(detector))
        del detector  # so that a reload frees it
        runner.run(until_signalled(server))


@contextmanager
def private_server(detector: Detector, **changes: Any) -> Iterator[str]:
    """A server on a thread of this process and a free loopback port. Yields its address.

    `changes` are to its `Settings`.
    """
    settings = replace(Settings(port=0, metrics_port=None, private=True), **changes)
    address: Future[str] = Future()
    finished: Future[None] = Future()

    async def until_finished() -> None:
        try:
            server = Server(detector, settings)
            await server.run(address.set_result, asyncio.wrap_future(finished))
        except Exception as error:
            if address.done():  # its client is told that the call has ended
                log.error("%s", error)
            else:
                address.set_exception(error)

    def run() -> None:
        try:
            asyncio.run(until_finished())
        finally:
            has_stopped.set()

    has_stopped = threading.Event()  # before Python 3.13, an interrupted join cannot be repeated
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield address.result()
    finally:
        try:
            finished.set_result(None)
            thread.join()
        except KeyboardInterrupt:  # to exit while a worker is in C++ code would crash
            atexit.register(has_stopped.wait, _STOPPING_SECONDS)
            raise
