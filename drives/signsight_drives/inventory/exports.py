"""An inventory's signs as GeoJSON and CSV."""

import csv
import json
import re
from typing import TextIO

from signsight_drives.inventory.geopackage import Database

_COLUMNS = (
    *("label", "status", "previous_label", "review", "certainty", "latitude", "longitude"),
    *("position", "error_m", "direction", "side", "first_seen", "last_seen", "times_seen"),
    *("times_missed", "osm_tags"),
)
_SIGNS = (
    f"SELECT fid AS sign, {', '.join(_COLUMNS)} FROM signs WHERE review != 'rejected' ORDER BY fid"
)
_GEOJSON_HEAD = '{"type": "FeatureCollection", "name": "SignSight inventory", "features": ['
_CSV_HEAD = "\ufeff" + ",".join(("sign", *_COLUMNS))  # without the mark, Excel guesses an encoding
_FORMULA = re.compile(r"(?:^|(?<=;))(?=\s*[=+\-@]|[\t\r])")  # some locales split cells at `;`


def is_own_export(head: bytes) -> bool:
    return head.startswith((_GEOJSON_HEAD.encode(), _CSV_HEAD.encode()))


def write_geojson(database: Database, file: TextIO) -> None:
    """With flat properties that JOSM takes as tags."""
    file.write(_GEOJSON_HEAD)
    for index, row in enumerate(database.execute(_SIGNS)):
        facts = {name: value for name, value in dict(row).items() if value is not None}
        tags = json.loads(facts.pop("osm_tags"))
        if row["status"] == "missing":  # OpenStreetMap's prefix for what is no longer there
            tags = {f"removed:{key}": value for key, value in tags.items()}
        point = {"type": "Point", "coordinates": [facts.pop("longitude"), facts.pop("latitude")]}
        feature = {"type": "Feature", "geometry": point, "properties": tags | facts}
        file.write(f"{',' if index else ''}\n{json.dumps(feature)}")
    file.write("\n]}\n")


def write_csv(database: Database, file: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    file.write(_CSV_HEAD + "\r\n")
    csv.writer(file).writerows(
        [_FORMULA.sub("'", value) if isinstance(value, str) else value for value in row]
        for row in database.execute(_SIGNS)
    )
