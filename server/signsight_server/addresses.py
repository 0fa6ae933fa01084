"""How a server names where it listens."""

from signsight_core.errors import SignSightError
from signsight_server.settings import Settings


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def page_url(settings: Settings, port: int) -> str:
    return f"http{'s' if settings.tls_cert else ''}://{host_and_port(settings.host, port)}/"


def cannot_listen(host: str, port: int, option: str = "--port") -> SignSightError:
    return SignSightError(
        f"cannot listen on {host_and_port(host, port)}: the port is in use, "
        f"or the address is not this machine's. Choose another {option} or --host"
    )
