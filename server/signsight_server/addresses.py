"""How a server names where it listens."""

from signsight_core.errors import SignSightError


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def cannot_listen(host: str, port: int) -> SignSightError:
    return SignSightError(
        f"cannot listen on {host_and_port(host, port)}: the port is in use, "
        "or the address is not this machine's. Choose another --port or --host"
    )
