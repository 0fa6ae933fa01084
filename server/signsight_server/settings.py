"""How a server is set up."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 50051
    """0 takes any free port."""
    metrics_port: int | None = 9464
    """0 takes any free port, and None serves no metrics."""
    workers: int | None = None
    max_batch: int | None = None
    """These two are chosen for the device if they are None."""
    max_streams: int = 512
    private: bool = False
    """For the program that started it alone: no warm-up, draining, health checks or reflection."""
