"""SignSight: real-time traffic-sign detection.

Names load on first use, so that the command starts quickly and a client loads no runtime.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signsight_models import VERSION

if TYPE_CHECKING:
    from signsight_client.client import Client as Client
    from signsight_client.clips import Clip as Clip
    from signsight_client.events import SignEvent as SignEvent
    from signsight_client.frames import Frame as Frame
    from signsight_client.frames import FrameResult as FrameResult
    from signsight_client.link import Tls as Tls
    from signsight_client.live import read_live as read_live
    from signsight_client.place.gpsd import gpsd_route as gpsd_route
    from signsight_client.place.logs import read_log as read_log
    from signsight_client.place.route import Route as Route
    from signsight_client.video import read_video as read_video
    from signsight_client.watcher import SignWatcher as SignWatcher
    from signsight_client.wire import ServerError as ServerError
    from signsight_models.detection import Detection as Detection
    from signsight_models.detector import Detector as Detector
    from signsight_models.errors import FrameError as FrameError
    from signsight_models.errors import SignSightError as SignSightError

__version__ = VERSION

_HOMES = {
    "Client": "signsight_client.client",
    "Clip": "signsight_client.clips",
    "Detection": "signsight_models.detection",
    "Detector": "signsight_models.detector",
    "Frame": "signsight_client.frames",
    "FrameError": "signsight_models.errors",
    "FrameResult": "signsight_client.frames",
    "Route": "signsight_client.place.route",
    "ServerError": "signsight_client.wire",
    "SignEvent": "signsight_client.events",
    "SignSightError": "signsight_models.errors",
    "SignWatcher": "signsight_client.watcher",
    "Tls": "signsight_client.link",
    "gpsd_route": "signsight_client.place.gpsd",
    "read_live": "signsight_client.live",
    "read_log": "signsight_client.place.logs",
    "read_video": "signsight_client.video",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'signsight' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
