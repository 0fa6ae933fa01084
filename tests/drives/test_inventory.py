"""Merging drives into an inventory, and keeping its file whole."""

import csv
import io
import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from signsight_core.errors import SettingError
from signsight_drives.gps.route import Position
from signsight_drives.inventory import browsing, exports
from signsight_drives.inventory.corrections import CorrectionError, correct, examples
from signsight_drives.inventory.geopackage import InventoryError, check_writable, reading, writing
from signsight_drives.inventory.history import refresh
from signsight_drives.inventory.merging import add_survey
from signsight_drives.inventory.shapes import Bounds
from tests.drives import city
from tests.drives.city import sighting, survey
from tests.drives.survey import START
from tests.drives.town import (
    DAY,
    REBUILT,
    REMOVED,
    REPLACED,
    Sign,
    add,
    film,
    read_by_gdal,
    rows,
    signs_in,
    ten_drives,
    validate,
)
from tests.helpers import ROOT
from tests.serving import needs

STOP, SHORT = Sign("stop", 60), {"metres": 100}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "signs #1? 100%.gpkg"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    path = tmp_path_factory.mktemp("town") / "town.gpkg"
    for drive in ten_drives():
        add(path, *drive)
    return path


def store(path, *sightings, name=None, **facts):
    with writing(path, create=True) as database:
        return add_survey(database, survey(name or sightings[0].event, sightings, **facts))


def read_on(path, day, label):
    """One more drive reads the one sign so. Returns what is then known of it."""
    store(path, sighting(f"day {day}", label, 0, 0, time=START + day * DAY))
    (sign,) = signs_in(path)
    return sign["label"], sign["status"], sign["previous_label"], sign["review"]


def decide(path, sign, verdict, **options):
    with writing(path) as database:
        correct(database, sign, verdict, **options)


def distance(sign, truth):
    return truth.place.distance(Position(sign["latitude"], sign["longitude"]))


def test_ten_drives_give_each_sign_once_and_report_the_removed_and_the_replaced(town):
    signs = signs_in(town)
    for truth in (*REBUILT, REMOVED):
        side = "right" if (truth.right > 0) == truth.clockwise else "left"
        (sign,) = (
            sign
            for sign in signs
            if (sign["label"], sign["side"]) == (truth.label, side) and distance(sign, truth) < 4
        )
        signs.remove(sign)
        assert sign["position"] == "sign" and sign["crop"].startswith(b"\xff\xd8")
        if truth == REMOVED:
            assert (sign["status"], sign["times_seen"], sign["times_missed"]) == ("missing", 4, 3)
        elif truth.along == REPLACED.along:
            assert (sign["status"], sign["previous_label"]) == ("changed", "speed_limit_70")
            assert json.loads(sign["osm_tags"]) == {"traffic_sign": "maxspeed", "maxspeed": "50"}
        else:
            assert (sign["status"], sign["times_seen"]) == (
                "seen_again",
                7 if truth.clockwise else 3,
            )
    assert signs == []


def test_the_order_of_the_drives_does_not_matter_nor_does_adding_one_twice(town, path):
    def facts(path):
        columns = "label, status, previous_label, side, times_seen, times_missed, last_seen"
        return rows(path, f"SELECT {columns} FROM signs ORDER BY round(latitude, 6), 1, 4")

    drives = ten_drives()
    for drive in reversed(drives):
        add(path, *drive)
    assert facts(path) == facts(town)
    before = path.read_bytes()
    add(path, *drives[4])
    assert path.read_bytes() == before


@needs("ogr2ogr")
def test_gdal_validates_reads_and_edits_it(town, path):
    validate(shutil.copy(town, path))
    points = [feature["geometry"]["coordinates"] for feature in read_by_gdal(path, "signs")]
    assert points == [pytest.approx([s["longitude"], s["latitude"]]) for s in signs_in(path)]
    last_day = rows(path, "SELECT speed_limit FROM limits WHERE file = 10 ORDER BY fid")
    assert list(dict.fromkeys(row["speed_limit"] for row in last_day)) == [30, 50, 80]
    by_hand = f"INSERT INTO signs (geom) SELECT geom FROM signs WHERE label = '{REMOVED.label}'"
    subprocess.run(["ogrinfo", "-q", path, "-sql", by_hand], check=True)
    add(path, *film(REBUILT, 10))
    assert len(signs_in(path)) == len(points) + 1
    validate(path)


@pytest.mark.parametrize(
    ("drives", "options", "misses"),
    [
        ([{}, {}], {}, 2),
        ([{}], {}, 1),
        ([{"clockwise": False, "metres": 660}] * 2, {}, 0),
        ([{"rear": True}] * 2, {}, 0),
        ([{"metres": 25}] * 2, {}, 0),
        ([{"rate": 1}] * 2, {}, 0),
        ([{}, {}], {"signs": "yield"}, 0),
        ([{}, {}], {"min_score": 0.99}, 0),
    ],
)
def test_missing_needs_two_later_drives_that_could_have_seen_it(path, drives, options, misses):
    add(path, *film([], 0, **SHORT))
    add(path, *film([STOP], 1, **SHORT))
    for day, drive in enumerate(drives, 2):
        add(path, *film([], day, **SHORT | drive), **options)
    (sign,) = signs_in(path)
    assert (sign["times_missed"], sign["status"]) == (misses, "missing" if misses == 2 else "new")
    add(path, *film([STOP], 9, **SHORT))
    assert [(s["times_missed"], s["status"]) for s in signs_in(path)] == [(0, "seen_again")]


@pytest.mark.parametrize(("blind_from", "misses"), [(0, 0), (6, 0), (12, 1)])
def test_a_blind_camera_misses_nothing_even_before_its_health_says_so(path, blind_from, misses):
    def darken(update):
        return replace(update, health="dark") if update.result.frame.time >= blind_from else update

    add(path, *film([STOP], 0, **SHORT))
    add(path, *film([], 1, metres=200), change=darken)  # it passes the sign after 4 or 5 s
    assert signs_in(path)[0]["times_missed"] == misses


def test_two_cameras_on_one_drive_are_one_drive(path):
    for day, signs in enumerate(([STOP], [])):
        clip, results = film(signs, day, **SHORT)
        for name in ("left", "right"):
            frames = [replace(r, frame=replace(r.frame, source=name)) for r in results]
            add(path, replace(clip, source=name), frames)
    assert [(s["status"], s["times_seen"], s["times_missed"]) for s in signs_in(path)] == [
        ("new", 1, 1)
    ]


def test_a_rear_camera_sees_the_same_sign_as_the_traffic_that_it_is_for(path):
    sign = Sign("stop", 60, -5.5, clockwise=False)
    add(path, *film([sign], 0, rear=True, **SHORT))
    add(path, *film([sign], 1, clockwise=False, metres=660))
    assert [(s["status"], s["side"]) for s in signs_in(path)] == [("seen_again", "right")]


def test_twins_across_the_road_stay_two_when_each_drive_sees_one(path):
    store(path, sighting("a", "stop", 4, 0))
    store(path, sighting("b", "stop", -1, 0, side="left", time=START + DAY))
    assert [sign["status"] for sign in signs_in(path)] == ["new", "new"]


def test_a_sign_that_was_hidden_for_a_while_is_one_and_two_in_view_are_two(path):
    early = sighting("a", "stop", 0, -25, error_m=None, side=None, in_view=(0, 1))
    store(path, early, sighting("b", "stop", 4, 0, in_view=(2, 3)))
    assert [(sign["position"], sign["error_m"]) for sign in signs_in(path)] == [("sign", 7)]
    store(path, sighting("c", "yield", 500, 0), sighting("d", "yield", 500, 6))
    assert len(signs_in(path)) == 3


def test_photos_without_a_heading_join_the_sign_and_do_not_move_it(path):
    store(path, sighting("video", "stop", 4, 0))
    (before,) = signs_in(path)
    photo = sighting("photo", "stop", 0, -15, in_view=None, error_m=None, side=None)
    store(path, replace(photo, place=photo.place._replace(heading=None), time=START + DAY))
    (sign,) = signs_in(path)
    assert (sign["geom"], sign["direction"], sign["times_seen"]) == (before["geom"], 180, 2)


def test_signs_merge_across_the_date_line(path):
    for day, longitude in enumerate((179.99999, -179.99998)):
        place = Position(-16.8, longitude, 90)
        store(path, sighting(str(day), "stop", 0, 0, place=place, time=START + day * DAY))
    (sign,) = signs_in(path)
    assert sign["status"] == "seen_again" and abs(sign["longitude"]) > 179.9999


def test_a_lone_misreading_is_outvoted_and_only_rivals_replace_each_other(path):
    read_on(path, 0, "speed_limit_80")
    assert read_on(path, 1, "speed_limit_30")[1:3] == ("changed", "speed_limit_80")
    assert read_on(path, 2, "speed_limit_80")[:3] == ("speed_limit_80", "seen_again", None)
    store(path, sighting("on the same pole", "no_entry", 0, 0, time=START + 3 * DAY))
    store(path, sighting("on a slip road", "speed_limit_50", 14, 0, time=START + 4 * DAY))
    assert [sign["status"] for sign in signs_in(path)] == ["seen_again", "new", "new"]


def test_corrections_outlive_later_drives_but_do_not_hide_a_change(path):
    read_on(path, 0, "speed_limit_80")
    decide(path, 1, "relabel", label="speed_limit_30")
    for day, label in enumerate(("speed_limit_80", "speed_limit_30"), 1):
        assert read_on(path, day, label) == ("speed_limit_30", "seen_again", None, "relabelled")
    changed = ("speed_limit_50", "changed", "speed_limit_30", "unreviewed")
    assert read_on(path, 3, "speed_limit_50") == changed
    with pytest.raises(CorrectionError, match="just been added"):
        decide(path, 1, "confirm", seen=3)
    decide(path, 1, "reject", seen=4)
    assert read_on(path, 4, "speed_limit_50")[3] == "rejected"
    decide(path, 1, "undo")
    assert read_on(path, 5, "speed_limit_50") == changed


def test_a_correction_mends_the_limit_on_the_road_on_later_drives_too(path):
    def limits():
        stretches = rows(path, "SELECT speed_limit FROM limits WHERE event NOT NULL ORDER BY fid")
        return [stretch["speed_limit"] for stretch in stretches]

    signs = [Sign("speed_limit_80", 45), Sign("speed_limit_80", 115)]
    add(path, *film(signs, 0, metres=170))
    decide(path, 1, "relabel", label="speed_limit_30")
    add(path, *film(signs, 1, metres=170))
    assert limits() == [30, 80, 30, 80]
    decide(path, 2, "reject")
    decide(path, 1, "undo")
    assert limits() == [80, None, 80, None]


def test_a_file_that_was_cut_short_is_replaced_and_its_signs_keep_their_corrections(path):
    kept, false = sighting("a", "stop", 0, 0), sighting("b", "yield", 0, 200)
    store(path, kept, false, name="clip", frames=5, is_whole=False)
    decide(path, 1, "confirm")
    assert store(path, kept, name="clip", frames=4, is_whole=False) is None
    assert store(path, kept, sighting("c", "no_entry", 0, 400), name="clip", frames=9)
    assert [(s["label"], s["review"], s["times_seen"]) for s in signs_in(path)] == [
        ("stop", "confirmed", 1),
        ("no_entry", "unreviewed", 1),
    ]


def test_a_live_camera_is_stored_every_minute(path):
    clip, results = film(REBUILT, 0, metres=1000)
    stored = []

    def results_until_stopped():
        yield from results
        stored.extend(signs_in(path))

    clip.is_live, clip.ends_drive, clip.set_clock = True, False, lambda seconds: None
    add(path, clip, results_until_stopped())
    assert len(stored) == len([sign for sign in REBUILT if sign.clockwise]) == len(signs_in(path))
    assert len(rows(path, "SELECT * FROM files")) == 2


def test_exports_keep_text_as_text_and_leave_out_what_was_rejected(town, path):
    shutil.copy(town, path)
    for sign, label in enumerate(('=HYPERLINK("x")', "a;@b", "Straße 止"), 1):
        decide(path, sign, "relabel", label=label)
    decide(path, 4, "reject")
    with reading(path) as database:
        exports.write_csv(database, table := io.StringIO())
        exports.write_geojson(database, points := io.StringIO())
    lines = list(csv.DictReader(io.StringIO(table.getvalue().removeprefix("\ufeff"))))
    assert [line["label"] for line in lines[:3]] == ['\'=HYPERLINK("x")', "a;'@b", "Straße 止"]
    tags = [feature["properties"] for feature in json.loads(points.getvalue())["features"]]
    assert (
        [int(line["sign"]) for line in lines]
        == [t["sign"] for t in tags]
        == [1, 2, 3, *range(5, 13)]
    )
    (gone,) = (each for each in tags if each["status"] == "missing")
    assert "removed:traffic_sign" in gone and "traffic_sign" not in gone


KILLED_MIDWAY = """
import os, signal, sys
from pathlib import Path
from signsight_drives.inventory.geopackage import writing

with writing(Path(sys.argv[1]), create=True) as database:
    database.execute("PRAGMA cache_size = 1")  # so that the changes reach the file
    database.execute("UPDATE signs SET crop = zeroblob(100000), label = 'half written'")
    database.execute("INSERT INTO signs (crop) VALUES (zeroblob(3000000))")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("is_new", [False, True])
def test_a_kill_in_the_middle_of_a_write_loses_nothing(town, path, is_new):
    before = [] if is_new else signs_in(shutil.copy(town, path))
    done = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, path], cwd=ROOT)
    assert done.returncode == -signal.SIGKILL and path.stat().st_size > 2_000_000
    check_writable(path)
    store(path, sighting("next", "stop", 900, 0))
    assert signs_in(path)[:-1] == before
    assert rows(path, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]


def test_a_full_disk_is_named_and_leaves_the_file_as_it_was(town, path):
    shutil.copy(town, path)
    large, limits = (
        sighting("a", "stop", 900, 0, crop=bytes(10**6)),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 100_000, limits[1]))
    try:
        with pytest.raises(InventoryError, match=r"disk.*keeps what it held"):
            store(path, large)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert signs_in(path) == signs_in(town) and path.stat().st_size == town.stat().st_size
    assert store(path, large)


def test_any_other_file_and_a_later_format_are_refused_untouched(town, path):
    def changed(statement):
        database = sqlite3.connect(":memory:")
        database.deserialize(town.read_bytes())
        database.executescript(statement)
        return database.serialize()

    for content, why in (
        (b"x", "not a SignSight inventory"),
        (b"my notes\n" * 200, "not a SignSight inventory"),
        (changed("DROP TABLE signsight"), "not a SignSight inventory"),
        (changed("UPDATE signsight SET format_version = 2"), "format 2.*upgrade"),
    ):
        path.write_bytes(content)
        with pytest.raises(SettingError, match=why):
            check_writable(path)
        assert path.read_bytes() == content


def test_a_file_of_format_1_opens_whole_and_takes_more_drives(path):
    """The sample holds the town's days 0, 1, 7 and 8, and three corrections. Never edit it."""
    shutil.copy(Path(__file__).with_name("inventory-format-1.gpkg"), path)
    with reading(path) as database:
        assert (
            browsing.summary(database)
            == "12 signs: 3 new, 6 seen again, 1 changed, 1 missing, 1 rejected"
        )
        assert [example.label for example in examples(database)] == [None] * 3 + ["stop"] * 3 + [
            "speed_limit_50"
        ] * 2
    before = signs_in(path)
    with writing(path) as database:
        for sign in before:
            refresh(database, sign["fid"])
    assert signs_in(path) == before
    add(path, *film(REBUILT, 9))
    for old, new in zip(before, signs_in(path), strict=True):
        assert (new["label"], new["review"]) == (old["label"], old["review"])
        passes = [sign["times_seen"] + sign["times_missed"] for sign in (old, new)]
        assert passes in ([3, 4], [1, 1])


def test_adding_a_drive_costs_the_same_in_a_large_inventory(tmp_path, monkeypatch):
    def steps(streets, signs_each):
        city.build(path := tmp_path / f"{streets}.gpkg", streets, signs_each)
        counted = []

        def counting(*arguments, **options):
            database = connect(*arguments, **options)
            database.set_progress_handler(lambda: counted.append(10), 10)
            return database

        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            add(path, *film(REBUILT, 0))
        return sum(counted), path

    connect = sqlite3.connect
    (few, _), (many, path) = steps(2, 10), steps(30, 50)
    assert many < 1.3 * few
    with reading(path) as database:
        points = browsing.points(database, browsing.Filter(), Bounds(4.9, 5.2, 51.9, 52.1))
    assert len(points) < 100 and sum(point["count"] for point in points) == len(signs_in(path))
