"""Asks a server whether it is ready, for containers that have no other probe."""

from http.client import HTTPConnection, HTTPException

from signsight_core.errors import SignSightError

_TIMEOUT_SECONDS = 3
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # for a server that listens on every address


def require_ready(host: str, metrics_port: int) -> None:
    """Over the metrics port, which needs no certificate and no token."""
    host = _LOOPBACK.get(host, host)
    connection = HTTPConnection(host, metrics_port, timeout=_TIMEOUT_SECONDS)
    try:
        connection.request("GET", "/ready")
        status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        raise SignSightError(f"no server answers at {host}:{metrics_port}") from error
    finally:
        connection.close()
    if status != 200:
        raise SignSightError("the server is starting or stopping")
