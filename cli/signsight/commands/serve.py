"""`signsight serve`."""

from functools import partial
from pathlib import Path
from typing import Any, cast

import click

from signsight import logs
from signsight.commands.options import (
    FILE,
    GroupedCommand,
    Number,
    detector_options,
    option_group,
    read_tokens,
    setting,
)
from signsight.commands.send import send_options
from signsight_drives.delivery.options import SendOptions
from signsight_server.settings import Settings

_DEFAULT = Settings()
_PORT = click.IntRange(0, 65535)
_COUNT = click.IntRange(1)
_SECONDS = Number(0, 10**6, min_open=True)


@click.command(cls=GroupedCommand)
@option_group(
    "Listening",
    setting(
        "--host", default=_DEFAULT.host, help="Beyond loopback, callers must prove who they are."
    ),
    setting("--port", type=_PORT, default=_DEFAULT.port, help="For gRPC. 0 takes any free port."),
    setting(
        "--metrics-port",
        type=_PORT,
        default=_DEFAULT.metrics_port,
        help="For Prometheus. 0 takes any free port.",
    ),
    setting("--http-port", type=_PORT, help="For curl and a browser. [default: none]"),
    setting(
        "--http-name",
        multiple=True,
        help="A host name for HTTP to answer to, if it has neither tokens nor TLS.",
    ),
)
@detector_options
@option_group(
    "Capacity",
    setting(
        "--processes", type=_COUNT, help="Serving processes, for each GPU. [default: by device]"
    ),
    setting("--workers", type=_COUNT, help="Inference threads in each. [default: by device]"),
    setting("--max-batch", type=_COUNT, help="Frames in a batch. [default: by device]"),
    setting("--trust-jpeg", is_flag=True, help="GPU: do not check JPEGs. Damaged ones may leak."),
    setting(
        "--max-streams", type=_COUNT, default=_DEFAULT.max_streams, help="Streams open at once."
    ),
    setting(
        "--max-queue-mib",
        type=_COUNT,
        default=_DEFAULT.max_queue_mib,
        help="For all streams' waiting frames.",
    ),
    setting("--max-memory-mib", type=_COUNT, help="In all. [default: the container's limit]"),
)
@option_group(
    "Streams",
    setting(
        "--idle-seconds",
        type=_SECONDS,
        default=_DEFAULT.idle_seconds,
        help="End a stream that does nothing.",
    ),
    setting("--stream-seconds", type=_SECONDS, help="Have streams move on. [default: never]"),
    setting(
        "--drain-seconds",
        type=_SECONDS,
        default=_DEFAULT.drain_seconds,
        help="For streams to end, on SIGTERM.",
    ),
)
@option_group(
    "Security",
    setting("--token-file", type=FILE, help="Accept only these tokens, one a line."),
    setting("--tls-cert", type=FILE, help="This server's certificate chain, as PEM."),
    setting("--tls-key", type=FILE, help="Its key."),
    setting(
        "--tls-client-ca", type=FILE, help="Accept only clients that this authority has signed."
    ),
    setting(
        "--allow-anyone", is_flag=True, help="Listen beyond loopback with no check on callers."
    ),
)
@send_options
@setting("--log-format", type=click.Choice(["text", "json"]), default="text")
def serve(
    token_file: Path | None, http_name: tuple[str, ...], log_format: str, **options: Any
) -> None:
    """Serve a model over gRPC, and HTTP if asked.

    SIGHUP loads the model and the tokens again. --device cuda:all uses every card.
    """
    from signsight_models.detector import Detector
    from signsight_server.launch import launch

    def take(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names}

    start_logging = partial(logs.to_stderr, as_json=log_format == "json")
    start_logging()
    load = partial(Detector, **take("model", "detail", "trust_jpeg"))
    hardware = take("device", "runtime", "precision", "processes")
    sending, destination = cast(SendOptions, take(*SendOptions.__annotations__)), None
    if sending["send"]:
        from signsight_drives.delivery.destination import Destination

        destination = Destination.of(sending)
    can_read_again = token_file and token_file.is_file()  # unlike a pipe
    settings = Settings(
        tokens=read_tokens(token_file),
        read_tokens=partial(read_tokens, token_file) if can_read_again else None,
        http_names=http_name,
        send=destination,
        **options,
    )
    launch(load, settings, start_logging=start_logging, **hardware)


@click.command()
@setting("--host", default=_DEFAULT.host, help="The address that the server listens on.")
@setting("--metrics-port", type=_PORT, default=_DEFAULT.metrics_port, help="The server's.")
def health(host: str, metrics_port: int) -> None:
    """Exit with 0 if this machine's server is ready, and 1 if not."""
    from signsight_client.connection.health import require_ready

    require_ready(host, metrics_port)
