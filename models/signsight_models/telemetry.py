"""Keeps our libraries from calling home. Each reads its switch at import, so call this first."""

import os

_SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
}


def opt_out() -> None:
    os.environ.update(_SWITCHES)
