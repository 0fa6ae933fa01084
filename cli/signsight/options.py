"""Everything that `detect` and `find_signs` take besides their inputs."""

from typing import TYPE_CHECKING, TypedDict

from signsight_client.options import JobOptions, PathName

if TYPE_CHECKING:
    from signsight_models.detector import Detail
    from signsight_models.engine import Runtime
    from signsight_models.manifest import Precision


class ServerOptions(TypedDict, total=False):
    """A server to use, or else the model for a private one."""

    server: str | None
    reconnect: float
    token_file: PathName | None
    tls: bool | None
    tls_ca: PathName | None
    tls_cert: PathName | None
    tls_key: PathName | None

    model: PathName | None
    device: str
    runtime: "Runtime | None"
    precision: "Precision | None"
    detail: "Detail"


class Options(JobOptions, ServerOptions, total=False):
    """The keywords of `find_signs` and `watch_frames`."""
