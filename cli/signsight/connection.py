"""How a command reaches a server, and streams its inputs there."""

import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import click
from click.core import ParameterSource

from signsight.commands.options import DETECTOR_OPTIONS, read_tokens
from signsight_client.connection.client import Client
from signsight_client.connection.link import Tls
from signsight_client.sources.inputs import Source
from signsight_core.frames import Frame, FrameResult


@contextmanager
def connect(options: dict[str, Any]) -> Iterator[Client]:
    """A client of the server in `connection_options`, or else of a private one."""
    server, context = options.get("server"), click.get_current_context()
    for name in DETECTOR_OPTIONS:
        if server and context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name} is the server's choice: give it to `signsight serve`")
    with ExitStack() as stack:
        if server is None:
            from signsight_models.detector import Detector
            from signsight_server.server import private_server

            detector = Detector(**{name: options[name] for name in DETECTOR_OPTIONS})
            client = Client(stack.enter_context(private_server(detector)), reconnect=0)
        else:
            token, tls = credentials(options)
            client = Client(server, reconnect=options["reconnect"], token=token, tls=tls)
        yield stack.enter_context(client)


def credentials(options: dict[str, Any]) -> tuple[str | None, Tls | bool | None]:
    """A client's `token` and `tls`, from the options that name them."""
    files = Tls(options["tls_ca"], options["tls_cert"], options["tls_key"])
    tls = options["tls"] if files == Tls() or options["tls"] is False else files
    return next(iter(read_tokens(options["token_file"])), None), tls


def examine(
    client: Client, sources: Sequence[Source], options: dict[str, Any], **wanted: Any
) -> Generator[FrameResult, None, None]:
    """Every source's results, in order. `wanted` is `min_score`, `signs` and `crops`."""
    live, stop = any(source.is_live for source in sources), threading.Event()
    frames = chain.from_iterable(_frames_to_send(source, options, stop) for source in sources)
    try:
        yield from client.stream(frames, live=live, **wanted)
    finally:
        stop.set()


def _frames_to_send(
    source: Source, options: dict[str, Any], stop: threading.Event
) -> Iterator[Frame]:
    max_fps, max_bitrate = options.get("max_fps"), options.get("max_bitrate")
    if not source.is_video or not (max_fps or max_bitrate):
        return source.frames(packets=True, stop=stop)
    from signsight_client.sources.thinning import compress, limit_rate

    frames = source.frames(stop=stop)
    if max_fps:
        frames = limit_rate(frames, max_fps)
    return compress(frames, max_bitrate) if max_bitrate or options.get("server") else frames
