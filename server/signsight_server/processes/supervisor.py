"""Starts the serving processes, and answers for all of them. If one is lost, the server ends."""

import logging
import multiprocessing
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

from signsight_core.errors import SignSightError
from signsight_models.detector import Detector
from signsight_server import security
from signsight_server.addresses import cannot_listen, host_and_port, page_url
from signsight_server.monitoring.cameras import CameraStatus, camera_gauges, merge_cameras
from signsight_server.monitoring.merging import merge
from signsight_server.monitoring.status_page import status_page
from signsight_server.processes import child
from signsight_server.processes.child import Order, Pipes, Question
from signsight_server.server import HAND_OVER_SECONDS, RELOAD_FAILED
from signsight_server.settings import Settings

log = logging.getLogger(__name__)

SILENT_SECONDS = 30.0
_SPAWN = multiprocessing.get_context("spawn")  # neither CUDA nor gRPC survives a fork


def supervise(
    loads: Sequence[Callable[[], Detector]], settings: Settings, start_logging: Callable[[], object]
) -> None:
    """Serve until SIGTERM or Ctrl-C, with a process for each of `loads`. SIGHUP reloads."""
    security.check_exposure(settings)
    stop, reload, is_ready = threading.Event(), threading.Event(), threading.Event()
    signal.signal(signal.SIGHUP, lambda *_: reload.set())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until it serves, stop at once
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        port = stack.enter_context(_reserved_port(settings.host, settings.port, "--port"))
        own = replace(settings, port=port, metrics_port=None)
        if settings.http_port is not None:
            http = stack.enter_context(
                _reserved_port(settings.host, settings.http_port, "--http-port")
            )
            own = replace(own, http_port=http)
            log.info("HTTP at %s", page_url(settings, http))
        group, registry = _Group(is_ready), CollectorRegistry()
        registry.register(group)
        if settings.metrics_port is not None:
            page = status_page(settings.host, settings.metrics_port, registry, is_ready.is_set)
            stack.enter_context(page)
        stack.callback(group.stop, settings.drain_seconds + HAND_OVER_SECONDS + 1)
        for load in loads:
            group.add(_Child(load, own, start_logging))
        group.start()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        threading.Thread(target=group.reload_on, args=(reload,), daemon=True).start()
        address = host_and_port(settings.host, port)
        log.info("Serving %s in %d processes. Ready at %s", group.model(), len(loads), address)
        while not stop.wait(1):
            try:
                group.ping()
            except SignSightError as error:
                if not stop.is_set():
                    raise SignSightError(f"the server has stopped, because {error}") from error
        log.info("Stopping")


class _Child:
    def __init__(
        self, load: Callable[[], Detector], settings: Settings, start_logging: Callable[[], object]
    ) -> None:
        ours, theirs = zip(*(_SPAWN.Pipe() for _ in Pipes._fields), strict=True)
        self.orders, self.questions, self.cameras = ours
        arguments = load, settings, start_logging, Pipes(*theirs)
        self.process = _SPAWN.Process(target=child.run, args=arguments)
        self.process.start()
        for end in theirs:  # so that its death shows as their end
            end.close()

    @contextmanager
    def alive(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError) as error:
            self.process.join(1)
            cause = f"process {self.process.pid} ended with status {self.process.exitcode}"
            raise SignSightError(cause) from error


class _Group(Collector):
    def __init__(self, is_ready: threading.Event) -> None:
        self._children: list[_Child] = []
        self._is_ready, self._asking = is_ready, threading.Lock()

    def add(self, new: _Child) -> None:
        self._children.append(new)

    def start(self) -> None:
        for order in (None, Order.LISTEN):
            if error := self._tell(order):
                raise error if isinstance(error, SignSightError) else SignSightError(error)
        for each in self._children:
            threading.Thread(target=self._list_cameras_for, args=(each,), daemon=True).start()
        self._is_ready.set()

    def stop(self, seconds: float) -> None:
        self._is_ready.clear()
        for each in self._children:
            each.process.terminate()
        deadline = time.monotonic() + seconds
        for each in self._children:
            each.process.join(max(0, deadline - time.monotonic()))
            each.process.kill()

    def reload_on(self, asked: threading.Event) -> None:
        """Every process moves to the new model, or none does."""
        with suppress(SignSightError):  # a process is lost, which the main thread reports
            while asked.wait():
                asked.clear()
                error = self._tell(Order.LOAD_NEXT)
                self._tell(Order.DROP_NEXT if error else Order.USE_NEXT)
                if error:
                    log.error(RELOAD_FAILED, error)
                else:
                    log.info("Now serving %s", self.model())

    def model(self) -> str:
        (info,) = (family for family in self.scrape() if family.name == "signsight_model")
        devices = ", ".join(sample.labels["device"] for sample in info.samples)
        return "{name} on {} ({runtime}, {precision})".format(devices, **info.samples[0].labels)

    def ping(self) -> None:
        self._ask(Question.ALIVE)

    def scrape(self) -> list[Metric]:
        return merge(self._ask(Question.METRICS))

    def cameras(self) -> list[CameraStatus]:
        return merge_cameras(self._ask(Question.CAMERAS))

    def collect(self) -> list[Metric]:
        # A part of the sum would look like counters that have started again.
        with suppress(SignSightError):
            return self.scrape() + camera_gauges(self.cameras()) if self._is_ready.is_set() else []
        return []

    def _list_cameras_for(self, asker: _Child) -> None:
        with suppress(SignSightError, EOFError, OSError), asker.cameras:
            while True:
                asker.cameras.recv()
                asker.cameras.send(self.cameras())

    def _ask(self, question: Question) -> list[Any]:
        """Every process's answer, in one list."""
        answers = []
        with self._asking:
            for each in self._children:
                with each.alive():
                    each.questions.send(question)
                    if not each.questions.poll(SILENT_SECONDS):
                        log.error("Process %s is silent, so it is killed", each.process.pid)
                        each.process.kill()
                    answers += each.questions.recv()
        return answers

    def _tell(self, order: Order | None) -> SignSightError | str | None:
        """Waits for every process's answer, and returns the first complaint."""
        for each in self._children if order else ():
            with each.alive():
                each.orders.send(order)
        answers = []
        for each in self._children:
            with each.alive():
                answers.append(each.orders.recv())
        return next(filter(None, answers), None)


@contextmanager
def _reserved_port(host: str, port: int, option: str) -> Iterator[int]:
    """Keeps a free port for sockets that share it. A second server still finds it in use."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.create_server(address[:2], family=family) as alone:
            address = alone.getsockname()
        held = socket.socket(family)
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        held.bind(address)
    except OSError as error:
        raise cannot_listen(host, port, option) from error
    with held:
        yield address[1]
