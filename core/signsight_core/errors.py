"""Errors whose message is written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class SignSightError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback."""


class FrameError(SignSightError):
    """One frame or picture cannot be read. Its neighbours are not affected."""


class FrameTooLargeError(FrameError):
    """A frame is past a stated limit."""


class ModelError(SignSightError):
    """A model folder cannot be loaded or exported."""


class SettingError(SignSightError):
    """An option has a value that cannot be honoured."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the install command that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SignSightError(
            f"{error.name} is not installed. In the SignSight checkout, run: "
            f'pip install ".[{extra}]"'
        ) from error
