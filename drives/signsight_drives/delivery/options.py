"""What `--send` can be told and can report. Importing this loads no library."""

from os import PathLike
from typing import Literal, TypedDict

Outcome = Literal["delivered", "set_aside", "dropped"]

SECRET_VARIABLE = "SIGNSIGHT_SEND_SECRET"
SPOOL_MIB = 256
WAIT_SECONDS = 15
"""How long a job that has ended waits for a receiver that takes nothing."""


class SendOptions(TypedDict, total=False):
    """None is the same as leaving one out."""

    send: str | None
    send_secret_file: str | PathLike[str] | None
    send_ca: str | PathLike[str] | None
    send_cert: str | PathLike[str] | None
    send_key: str | PathLike[str] | None
    spool: str | PathLike[str] | None
    spool_mib: int | None
