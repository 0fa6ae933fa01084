"""SignSight: real-time traffic-sign detection.

Names load on first use, so that the command starts quickly and a client loads no runtime.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signsight_core import VERSION

if TYPE_CHECKING:
    from signsight.api import find_signs as find_signs
    from signsight.api import watch_frames as watch_frames
    from signsight.options import Options as Options
    from signsight_client.connection.client import Client as Client
    from signsight_client.connection.link import Tls as Tls
    from signsight_client.connection.wire import ServerError as ServerError
    from signsight_client.sources.live import read_live as read_live
    from signsight_client.sources.video import read_video as read_video
    from signsight_core.detection import Box as Box
    from signsight_core.detection import Detection as Detection
    from signsight_core.detection import PictureLike as PictureLike
    from signsight_core.detection import Pixels as Pixels
    from signsight_core.detection import Visibility as Visibility
    from signsight_core.errors import FrameError as FrameError
    from signsight_core.errors import FrameTooLargeError as FrameTooLargeError
    from signsight_core.errors import ModelError as ModelError
    from signsight_core.errors import SettingError as SettingError
    from signsight_core.errors import SignSightError as SignSightError
    from signsight_core.frames import Frame as Frame
    from signsight_core.frames import FrameResult as FrameResult
    from signsight_core.frames import ModelInfo as ModelInfo
    from signsight_core.frames import Timings as Timings
    from signsight_core.media.packets import Packet as Packet
    from signsight_drives.clips import Clip as Clip
    from signsight_drives.events import SignEvent as SignEvent
    from signsight_drives.gps.gpsd import gpsd_route as gpsd_route
    from signsight_drives.gps.logs import GpsError as GpsError
    from signsight_drives.gps.logs import read_log as read_log
    from signsight_drives.gps.route import Fix as Fix
    from signsight_drives.gps.route import Position as Position
    from signsight_drives.gps.route import Route as Route
    from signsight_drives.watcher import Reads as Reads
    from signsight_drives.watcher import SignWatcher as SignWatcher
    from signsight_drives.watcher import Update as Update
    from signsight_models.detector import Detector as Detector
    from signsight_models.engine import Engine as Engine
    from signsight_models.manifest import Manifest as Manifest

__version__ = VERSION

_HOMES = {
    "Box": "signsight_core.detection",
    "Client": "signsight_client.connection.client",
    "Clip": "signsight_drives.clips",
    "Detection": "signsight_core.detection",
    "Detector": "signsight_models.detector",
    "Engine": "signsight_models.engine",
    "Fix": "signsight_drives.gps.route",
    "Frame": "signsight_core.frames",
    "FrameError": "signsight_core.errors",
    "FrameResult": "signsight_core.frames",
    "FrameTooLargeError": "signsight_core.errors",
    "GpsError": "signsight_drives.gps.logs",
    "Manifest": "signsight_models.manifest",
    "ModelError": "signsight_core.errors",
    "ModelInfo": "signsight_core.frames",
    "Options": "signsight.options",
    "Packet": "signsight_core.media.packets",
    "PictureLike": "signsight_core.detection",
    "Pixels": "signsight_core.detection",
    "Position": "signsight_drives.gps.route",
    "Reads": "signsight_drives.watcher",
    "Route": "signsight_drives.gps.route",
    "ServerError": "signsight_client.connection.wire",
    "SettingError": "signsight_core.errors",
    "SignEvent": "signsight_drives.events",
    "SignSightError": "signsight_core.errors",
    "SignWatcher": "signsight_drives.watcher",
    "Timings": "signsight_core.frames",
    "Tls": "signsight_client.connection.link",
    "Update": "signsight_drives.watcher",
    "Visibility": "signsight_core.detection",
    "find_signs": "signsight.api",
    "gpsd_route": "signsight_drives.gps.gpsd",
    "read_live": "signsight_client.sources.live",
    "read_log": "signsight_drives.gps.logs",
    "read_video": "signsight_client.sources.video",
    "watch_frames": "signsight.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'signsight' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
