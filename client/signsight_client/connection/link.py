"""How to reach a server, and prove who is calling."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import grpc

from signsight_core.errors import SettingError
from signsight_proto import CHANNEL_OPTIONS, TOKEN_HEADER, TOKEN_PREFIX, is_loopback

_OPTIONS = (
    *CHANNEL_OPTIONS,
    ("grpc.initial_reconnect_backoff_ms", 100),  # a server that is starting is found at once
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.service_config_disable_resolution", 1),
    # A connection of its own: a server's processes share out connections, not streams.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),  # the client's own replay makes gRPC's copy of each message waste
)


@dataclass(frozen=True)
class Tls:
    """PEM files. With none, the server's certificate must come from a public authority."""

    ca: str | PathLike[str] | None = None
    cert: str | PathLike[str] | None = None
    key: str | PathLike[str] | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if bool(self.cert) != bool(self.key):
            raise SettingError("a client certificate needs both its cert and its key")
        files = (self.ca, self.key, self.cert)
        return grpc.ssl_channel_credentials(*(Path(f).read_bytes() if f else None for f in files))


class Link:
    def __init__(self, address: str, token: str | None, tls: Tls | bool | None) -> None:
        self.address = address
        self.is_local = is_loopback(address.rpartition(":")[0].strip("[]"))
        if token and not (token.isascii() and token.isprintable()):
            raise SettingError("a token must be one line of printable ASCII")
        self.headers = ((TOKEN_HEADER, TOKEN_PREFIX + token),) if token else None
        if tls is None:  # a token crosses a network in the clear only if the caller says so
            tls = bool(token) and not self.is_local
        self._credentials = (Tls() if tls is True else tls).credentials() if tls else None

    def channel(self, kind: Any) -> Any:
        """`kind` is `grpc` or `grpc.aio`."""
        options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not self.is_local))]
        if self._credentials:
            return kind.secure_channel(self.address, self._credentials, options)
        return kind.insecure_channel(self.address, options)
