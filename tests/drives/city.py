"""Fills an inventory with a grid of streets. Run it for the figures in docs/inventory.md."""

import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from signsight_client.review.server import review_server
from signsight_core.selection import Selection
from signsight_drives.inventory.geopackage import writing
from signsight_drives.inventory.merging import add_survey
from signsight_drives.inventory.surveys import Road, Sighting, Survey
from tests.client.footage import browser_page
from tests.drives.survey import START, on_earth
from tests.drives.town import LABELS, LAP, MODEL, TOWN, add, crop, film


def survey(name, sightings=(), roads=(), **facts):
    usual = {"path": None, "camera": "van", "unit": "km/h", "frames": 1, "is_whole": True}
    usual |= {"fingerprint": name, "name": name, "selection": Selection.of(MODEL)}
    return Survey(sightings=sightings, roads=roads, **usual | facts)


def sighting(event, label, east, north, **facts):
    """For northbound traffic."""
    usual = {"score": 0.9, "time": START, "in_view": (0, 1), "error_m": 7, "side": "right"}
    usual |= {"place": on_earth(east, north)._replace(heading=180), "crop": crop("stop")}
    return Sighting(event=event, label=label, **usual | facts)


def build(path, streets, signs_each):
    """Streets 100 m apart, with a sign every 80 m, from 400 m east of the town."""
    chance = random.Random(0)
    with writing(path, create=True) as database:
        for street in range(streets):
            east, signs, roads = 400 + 100 * street, [], []
            for number in range(signs_each):
                label, north = chance.choice(LABELS), 80 * number
                facts = {"score": chance.uniform(0.6, 1), "crop": crop(label)}
                signs.append(sighting(f"{street} {number}", label, east + 4, north, **facts))
            for start in range(0, 80 * signs_each, 200):
                points = [on_earth(east, start + step) for step in range(0, 201, 10)]
                roads.append(Road(points=points, time=START))
            add_survey(database, survey(f"street {street}", signs, roads))


@contextmanager
def reviewing(path, **options):
    with review_server(path, **options) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()


def measure(path):
    for laps in (1, 10):
        took = []
        for day in range(5):
            copy, drive = (
                shutil.copy(path, path.with_name("copy.gpkg")),
                film(TOWN, day, metres=laps * LAP),
            )
            started = time.process_time()
            add(copy, *drive)
            took.append(time.process_time() - started)
        print(
            f"  {laps * LAP / 1000:.1f} km: {statistics.median(took):.3f} s of CPU to track and add"
        )
    with reviewing(path) as url, browser_page() as page:
        took = []
        for _ in range(5):
            started = time.perf_counter()
            page.goto(url)
            page.wait_for_selector("#detail img")
            page.wait_for_selector(".pin button")
            took.append(time.perf_counter() - started)
        print(f"  the page, with its map and first sign: {max(took):.2f} s at worst of five")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for streets, signs_each in ((10, 10), (250, 400)):
            path = Path(sys.argv[1] if sys.argv[1:] else folder, f"{streets * signs_each}.gpkg")
            build(path, streets, signs_each)
            print(f"{streets * signs_each} signs, {path.stat().st_size / 1e6:.0f} MB")
            measure(path)
