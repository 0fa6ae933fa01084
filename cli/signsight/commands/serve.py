"""`signsight serve`."""

from typing import Any

import click

from signsight.commands.options import detector_options, setting

_PORT = click.IntRange(0, 65535)


@click.command()
@setting("--host", default="127.0.0.1", help="Anyone who can reach it can use the server.")
@setting("--port", type=_PORT, default=50051, help="For gRPC. 0 takes any free port.")
@setting("--metrics-port", type=_PORT, default=9464, help="For Prometheus. 0 takes any free port.")
@detector_options
@setting("--workers", type=click.IntRange(1), help="Inference threads. [default: by device]")
@setting("--max-batch", type=click.IntRange(1), help="Frames in a batch. [default: by device]")
@setting("--max-streams", type=click.IntRange(1), default=512, help="Streams open at once.")
def serve(
    host: str,
    port: int,
    metrics_port: int,
    workers: int | None,
    max_batch: int | None,
    max_streams: int,
    **detector: Any,
) -> None:
    """Serve a model over gRPC."""
    from signsight_models.detector import Detector
    from signsight_server import server
    from signsight_server.settings import Settings

    settings = Settings(host, port, metrics_port, workers, max_batch, max_streams)
    server.serve(Detector(**detector), settings)


@click.command()
@setting("--port", type=_PORT, default=50051, help="The server's, on this machine.")
def health(port: int) -> None:
    """Exit with 0 if this machine's server is ready, and 1 if not."""
    from signsight_client.health import require_serving

    require_serving(f"localhost:{port}")
