"""How a command reaches a server, and streams its inputs there."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import click
from click.core import ParameterSource

from signsight_client.client import Client
from signsight_client.frames import FrameResult
from signsight_client.sources import Source

_DETECTOR_OPTIONS = ("model", "device", "runtime", "precision", "detail")


@contextmanager
def connect(options: dict[str, Any]) -> Iterator[Client]:
    """A client of the server in `connection_options`, or else of a private one."""
    server, context = options.get("server"), click.get_current_context()
    for name in _DETECTOR_OPTIONS:
        if server and context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name} is the server's choice: give it to `signsight serve`")
    with ExitStack() as stack:
        if server is None:
            from signsight_models.detector import Detector
            from signsight_server.server import private_server

            detector = Detector(**{name: options[name] for name in _DETECTOR_OPTIONS})
            server = stack.enter_context(private_server(detector))
        yield stack.enter_context(Client(server))


def examine(
    client: Client, sources: Sequence[Source], options: dict[str, Any], **wanted: Any
) -> Generator[FrameResult, None, None]:
    """Every source's results, in order. `wanted` is `min_score`, `signs` and `crops`."""
    frames = chain.from_iterable(source.frames() for source in sources)
    return client.stream(frames, **wanted)
