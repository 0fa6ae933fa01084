"""Signs as GeoJSON points, with flat properties that JOSM takes as tags."""

import json
import logging
from pathlib import Path

from signsight_client.outputs.output import Output, Totals, write_text
from signsight_core.osm import osm_tags
from signsight_drives.events import SignEvent

log = logging.getLogger(__name__)


class GeoJsonWriter(Output):
    def __init__(self, path: Path, unit: str | None) -> None:
        self._path, self._unit = path, unit
        self._features: list[str] = []
        self._unplaced = 0

    def sign(self, event: SignEvent) -> None:
        if event.position is None:
            self._unplaced += 1
        else:
            self._features.append("\n" + json.dumps(self._feature(event)))

    def close(self, totals: Totals) -> None:
        features = ",".join(self._features)
        text = f'{{"type": "FeatureCollection", "features": [{features}\n]}}\n'
        write_text(self._path, text, totals)
        if self._unplaced:
            log.warning("Left out of the GeoJSON for want of a position: %d", self._unplaced)

    def _feature(self, event: SignEvent) -> dict[str, object]:
        record = event.to_record()
        vehicle = [record.pop("longitude"), record.pop("latitude")]
        sign = [record["sign_longitude"], record["sign_latitude"]]
        whose, point = ("sign", sign) if event.sign_position else ("vehicle", vehicle)
        # To OpenStreetMap, `source` and `id` mean other things.
        record |= {"event": record.pop("id"), "file": record.pop("source"), "position": whose}
        del record["crop"], record["track_id"]
        if event.heading is not None:  # a sign faces the camera that reads it
            record["direction"] = round(event.heading + (0 if event.backwards else 180)) % 360
        known = {name: value for name, value in record.items() if value is not None}
        return {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": point},
            "properties": osm_tags(event.label, self._unit) | known,
        }
