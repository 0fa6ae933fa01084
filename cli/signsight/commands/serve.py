"""`signsight serve`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from signsight import logs
from signsight.commands.options import (
    DETECTOR_OPTIONS,
    FILE,
    Number,
    detector_options,
    read_tokens,
    setting,
)

_PORT = click.IntRange(0, 65535)
_COUNT = click.IntRange(1)
_SECONDS = Number(0, 10**6, min_open=True)


@click.command()
@setting("--host", default="127.0.0.1", help="Beyond loopback, callers must prove who they are.")
@setting("--port", type=_PORT, default=50051, help="For gRPC. 0 takes any free port.")
@setting("--metrics-port", type=_PORT, default=9464, help="For Prometheus. 0 takes any free port.")
@detector_options
@setting("--trust-jpeg", is_flag=True, help="GPU: do not check JPEGs. Damaged ones may leak.")
@setting("--workers", type=_COUNT, help="Inference threads. [default: by device]")
@setting("--max-batch", type=_COUNT, help="Frames in a batch. [default: by device]")
@setting("--max-streams", type=_COUNT, default=512, help="Streams open at once.")
@setting("--max-queue-mib", type=_COUNT, default=512, help="For all streams' waiting frames.")
@setting("--max-memory-mib", type=_COUNT, help="In all. [default: the container's limit]")
@setting("--idle-seconds", type=_SECONDS, default=300, help="End a stream that does nothing.")
@setting("--stream-seconds", type=_SECONDS, help="Have streams move on. [default: never]")
@setting("--drain-seconds", type=_SECONDS, default=10, help="For streams to end, on SIGTERM.")
@setting("--tls-cert", type=FILE, help="This server's certificate chain, as PEM.")
@setting("--tls-key", type=FILE, help="Its key.")
@setting("--tls-client-ca", type=FILE, help="Accept only clients that this authority has signed.")
@setting("--token-file", type=FILE, help="Accept only these tokens, one a line.")
@setting("--allow-anyone", is_flag=True, help="Listen beyond loopback with no check on callers.")
@setting("--log-format", type=click.Choice(["text", "json"]), default="text")
def serve(token_file: Path | None, log_format: str, **options: Any) -> None:
    """Serve a model over gRPC. SIGHUP loads it again."""
    from signsight_models.detector import Detector
    from signsight_server import server
    from signsight_server.settings import Settings

    logs.to_stderr(as_json=log_format == "json")
    load = partial(
        Detector, **{name: options.pop(name) for name in (*DETECTOR_OPTIONS, "trust_jpeg")}
    )
    settings = Settings(tokens=read_tokens(token_file), **options)
    server.serve(load(), settings, reload=load)


@click.command()
@setting("--metrics-port", type=_PORT, default=9464, help="The server's, on this machine.")
def health(metrics_port: int) -> None:
    """Exit with 0 if this machine's server is ready, and 1 if not."""
    from signsight_client.connection.health import require_ready

    require_ready(metrics_port)
