"""How a server is set up."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from signsight_drives.delivery.destination import Destination


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 50051
    """0 takes any free port."""
    metrics_port: int | None = 9464
    """0 takes any free port, and None serves no metrics."""
    http_port: int | None = None
    """The same for HTTP."""
    http_names: tuple[str, ...] = ()
    """Host names that HTTP answers to, where neither tokens nor TLS keep other sites out."""
    send: "Destination | None" = None
    workers: int | None = None
    max_batch: int | None = None
    """These two are chosen for the device if they are None."""
    max_streams: int = 512
    max_queue_mib: int = 512
    max_memory_mib: int | None = None
    """For all of its processes. None follows the container's limit, or else the machine's."""
    processes: int = 1
    """How many serve the same port. They share the machine's memory and cores equally."""
    idle_seconds: float = 300
    stream_seconds: float | None = None
    """After about this long a stream is asked to call again, and may reach another replica."""
    drain_seconds: float = 10
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    tokens: tuple[str, ...] = field(default=(), repr=False)
    read_tokens: Callable[[], tuple[str, ...]] | None = None
    """Gives those that take their place at a reload."""
    allow_anyone: bool = False
    private: bool = False
    """For the program that started it alone: no warm-up, draining, health checks or reflection."""

    @property
    def max_queue_bytes(self) -> int:
        return self.max_queue_mib * 2**20
