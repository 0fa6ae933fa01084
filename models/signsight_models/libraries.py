"""Switches that our libraries read from the environment as they load, so set these first."""

import os

_SWITCHES = {
    # None may call home.
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
    # Or OpenVINO's oneTBB loads hwloc with RTLD_DEEPBIND, which aborts under jemalloc or tcmalloc.
    "TBB_ENABLE_SANITIZERS": "1",
}


def configure() -> None:
    os.environ.update(_SWITCHES)
