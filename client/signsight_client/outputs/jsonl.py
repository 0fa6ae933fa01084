"""One line of JSON for each examined frame, or for each sign."""

import json
from typing import IO, Any

from signsight_client.outputs.output import Output
from signsight_drives.events import SignEvent
from signsight_drives.watcher import Update


class _LineWriter(Output):
    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def _write(self, record: dict[str, Any]) -> None:
        self._file.write(json.dumps(record) + "\n")
        self._file.flush()


class EventLinesWriter(_LineWriter):
    def sign(self, event: SignEvent) -> None:
        self._write(event.to_record())


class FrameLinesWriter(_LineWriter):
    def frame(self, update: Update) -> None:
        result, frame = update.result, update.result.frame
        detections = [
            {
                "label": d.label,
                "score": round(d.score, 3),
                "box": [round(edge, 1) for edge in d.box],
                "track_id": d.track_id,
            }
            for d in result.detections
        ]
        self._write(
            {
                "source": frame.source,
                "frame": frame.number,
                "time": round(float(frame.time), 3),
                "width": result.width,
                "height": result.height,
                "speed_limit": update.limit,
                "detections": detections,
            }
        )
