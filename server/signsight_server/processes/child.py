"""One serving process, which does as its supervisor says, and stops if that is lost."""

import asyncio
import logging
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from signsight_core.errors import SignSightError
from signsight_models.detector import Detector
from signsight_server.monitoring.cameras import CameraStatus, merge_cameras
from signsight_server.server import Server
from signsight_server.settings import Settings

log = logging.getLogger(__name__)


class Order(Enum):
    """Each is answered with None, or with the error that stopped it."""

    LISTEN = auto()
    LOAD_NEXT = auto()
    USE_NEXT = auto()
    DROP_NEXT = auto()


class Question(Enum):
    ALIVE = auto()
    METRICS = auto()
    CAMERAS = auto()


class Pipes(NamedTuple):
    """One end of each."""

    orders: Connection
    questions: Connection
    """The supervisor's, about this process."""
    cameras: Connection
    """On which the process asks about the cameras of all."""


def run(
    load: Callable[[], Detector],
    settings: Settings,
    start_logging: Callable[[], object],
    pipes: Pipes,
) -> None:
    """Its first answer on `pipes.orders` says that the model is loaded."""
    for number in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to the whole group
        signal.signal(number, signal.SIG_IGN)
    start_logging()
    logging.disable(logging.INFO)  # or each line of news would come once from every process
    try:
        asyncio.run(_serve(load, settings, pipes))
    except SignSightError as error:
        with suppress(OSError):
            pipes.orders.send(error)
        sys.exit(1)
    except (EOFError, ConnectionError):
        sys.exit(1)


async def _serve(load: Callable[[], Detector], settings: Settings, pipes: Pipes) -> None:
    server, orders = Server(load(), settings), pipes.orders
    server.watch_gpu()
    orders.send(None)
    # All start together, or the first to be ready would get every camera.
    orders.recv()
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, stop.set)

    def obey(order: Order) -> str | None:
        if order is Order.LOAD_NEXT:
            return server.load_next(load)
        ending = server.end_reload(use=order is Order.USE_NEXT)
        asyncio.run_coroutine_threadsafe(ending, loop).result()
        return None

    def all_cameras() -> list[CameraStatus]:
        with suppress(EOFError, OSError):  # the server is stopping
            pipes.cameras.send(None)
            return list(pipes.cameras.recv())
        return merge_cameras(server.metrics.cameras.here())

    def report(question: Question) -> object:
        if question is Question.CAMERAS:
            return server.metrics.cameras.here()
        # By way of the event loop, so that an answer also shows that it still turns.
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()
        return list(server.metrics.registry.collect()) if question is Question.METRICS else []

    def answer(pipe: Connection, work: Callable[[Any], object]) -> None:
        with suppress(EOFError, OSError, CancelledError):  # the last, if the loop ends meanwhile
            while True:
                pipe.send(work(pipe.recv()))
        with suppress(RuntimeError):  # it has stopped already
            loop.call_soon_threadsafe(stop.set)

    def on_ready(_address: str) -> None:
        orders.send(None)
        for pair in ((orders, obey), (pipes.questions, report)):
            threading.Thread(target=answer, args=pair, daemon=True).start()

    server.metrics.cameras.ask_supervisor = all_cameras
    await server.run(on_ready, asyncio.create_task(stop.wait()))
