"""One line of JSON for each examined frame, or for each sign."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from signsight_client.outputs.output import STDOUT, Output, Totals
from signsight_drives.events import SignEvent, vehicle_record
from signsight_drives.watcher import Update


class _LineWriter(Output):
    """Its file is emptied by the first examined frame, and no sooner."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: IO[str] | None = None

    def frame(self, update: Update) -> None:
        self._opened()

    def close(self, totals: Totals) -> None:
        if self._path != STDOUT and totals.may_replace(self._path):
            self._opened().close()

    def _write(self, record: Mapping[str, object]) -> None:
        file = self._opened()
        file.write(json.dumps(record) + "\n")
        file.flush()

    def _opened(self) -> IO[str]:
        if self._file is None:
            self._file = sys.stdout if self._path == STDOUT else self._path.open("w")
        return self._file


class EventLinesWriter(_LineWriter):
    def sign(self, event: SignEvent) -> None:
        self._write(event.to_record())


class FrameLinesWriter(_LineWriter):
    def frame(self, update: Update) -> None:
        result, clip = update.result, update.clip
        frame, time = result.frame, float(result.frame.time)
        self._write(
            {
                "source": frame.source,
                "frame": frame.number,
                "time": round(time, 3),
                **vehicle_record(clip.date_time(time), clip.position(time), clip.speed_kmh(time)),
                "width": result.width,
                "height": result.height,
                "speed_limit": update.limit,
                "speed_limit_origin": update.limit_origin,
                "camera_health": update.health,
                "detections": [found.to_record() for found in result.detections],
                "truncated": result.truncated,
            }
        )
