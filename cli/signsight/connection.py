"""How a job reaches a server: the one that the user names, or else a private one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from signsight.commands.options import read_tokens
from signsight.options import ServerOptions
from signsight_client.connection.client import Client
from signsight_client.connection.link import Tls

if TYPE_CHECKING:
    from signsight_core.media.shared_frames import SharedFrames

_RECONNECT_SECONDS = 60


@contextmanager
def connect(options: ServerOptions, shared: "SharedFrames | None") -> Iterator[Client]:
    """A private server puts the video that it decodes into `shared`."""
    if server := options.get("server"):
        token, tls = credentials(options)
        reconnect = options.get("reconnect", _RECONNECT_SECONDS)
        with Client(server, reconnect=reconnect, token=token, tls=tls) as client:
            yield client
        return
    from signsight.private_detector import PrivateDetector
    from signsight_server.server import private_server

    detector = PrivateDetector(
        options.get("model"),
        device=options.get("device", "auto"),
        runtime=options.get("runtime"),
        precision=options.get("precision"),
        detail=options.get("detail", "normal"),
    )
    detector.shared = shared
    with private_server(detector) as address, Client(address, reconnect=0) as client:
        yield client


def credentials(options: ServerOptions) -> tuple[str | None, Tls | bool | None]:
    """A client's `token` and `tls`, from the options that name them."""
    files = Tls(options.get("tls_ca"), options.get("tls_cert"), options.get("tls_key"))
    tls = options.get("tls") if files == Tls() or options.get("tls") is False else files
    token_file = options.get("token_file")
    return next(iter(read_tokens(Path(token_file) if token_file else None)), None), tls
