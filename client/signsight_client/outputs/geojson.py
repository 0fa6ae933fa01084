"""Signs as GeoJSON points, with flat properties that JOSM takes as tags."""

import json
import logging
from typing import IO, Any

from signsight_client.outputs.output import Output
from signsight_drives.events import SignEvent
from signsight_drives.limits import bears_on_limit, limit_on

_HAZARDS = {
    "bend_left": "curve",
    "bend_right": "curve",
    "children": "children",
    "cyclists": "cyclists",
    "double_bend": "curves",
    "ice": "ice",
    "pedestrians": "pedestrians",
    "road_narrows": "road_narrows",
    "road_work": "roadworks",
    "slippery_road": "slippery",
    "traffic_signals": "traffic_signals",
    "uneven_road": "bump",
    "wild_animals": "animal_crossing",
}
_TAGS = {
    "yield": {"traffic_sign": "give_way"},
    "danger": {"traffic_sign": "hazard"},
    "no_passing": {"traffic_sign": "overtaking", "overtaking": "no"},
    "end_of_no_passing": {"traffic_sign": "overtaking", "overtaking": "yes"},
    **{label: {"traffic_sign": "hazard", "hazard": kind} for label, kind in _HAZARDS.items()},
}

log = logging.getLogger(__name__)


def osm_tags(label: str, unit: str | None) -> dict[str, str]:
    if not bears_on_limit(label):
        return _TAGS.get(label, {"traffic_sign": label})
    tags, limit = {"traffic_sign": "maxspeed"}, limit_on(label)
    if unit:
        # OpenStreetMap takes a bare number as km/h, and `implicit` as the end of a limit.
        number = f"{limit} mph" if unit == "mph" else str(limit)
        tags["maxspeed"] = number if limit else "implicit"
    return tags


class GeoJsonWriter(Output):
    def __init__(self, file: IO[str], unit: str | None) -> None:
        self._file, self._unit = file, unit
        self._separator, self._unplaced = "\n", 0
        file.write('{"type": "FeatureCollection", "features": [')

    def sign(self, event: SignEvent) -> None:
        if event.position is None:
            self._unplaced += 1
            return
        self._file.write(self._separator + json.dumps(self._feature(event)))
        self._separator = ",\n"

    def close(self) -> None:
        self._file.write("\n]}\n")
        if self._unplaced:
            log.warning("Left out of the GeoJSON for want of a position: %d", self._unplaced)

    def _feature(self, event: SignEvent) -> dict[str, Any]:
        record = event.to_record()
        point = [record.pop("longitude"), record.pop("latitude")]
        # To OpenStreetMap, `source` and `id` mean other things.
        record |= {"event": record.pop("id"), "file": record.pop("source"), "position": "vehicle"}
        del record["crop"], record["track_id"]
        if record["heading"] is not None:  # a sign faces the camera that reads it
            record["direction"] = round(record["heading"] + (0 if event.backwards else 180)) % 360
        known = {name: value for name, value in record.items() if value is not None}
        return {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": point},
            "properties": osm_tags(event.label, self._unit) | known,
        }
