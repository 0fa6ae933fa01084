"""One line of JSON for each examined frame."""

import json
from typing import IO

from signsight_client.frames import FrameResult


class JsonLinesWriter:
    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def write(self, result: FrameResult) -> None:
        self._file.write(_to_json_line(result))
        self._file.flush()


def _to_json_line(result: FrameResult) -> str:
    frame = result.frame
    record = {
        "source": frame.source,
        "frame": frame.number,
        "time": round(float(frame.time), 3),
        "width": result.width,
        "height": result.height,
        "detections": [
            {
                "label": d.label,
                "score": round(d.score, 3),
                "box": [round(edge, 1) for edge in d.box],
            }
            for d in result.detections
        ],
    }
    return json.dumps(record) + "\n"
