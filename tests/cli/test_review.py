"""From a card to an inventory, through the review page in a real browser, and on to a dataset."""

import http.client
import json
import logging
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from urllib.parse import urlsplit

import numpy as np
import pytest
from click.testing import CliRunner

from signsight import find_signs, watch_frames
from signsight.commands.inventory import inventory
from signsight_client.review.dataset import write_dataset
from signsight_client.review.tiles import Tiles
from signsight_core.errors import SettingError
from signsight_core.media.pictures import read_picture
from signsight_drives.inventory.corrections import correct
from signsight_drives.inventory.geopackage import writing
from signsight_training.datasets.discovery import check_datasets
from signsight_training.datasets.names import Naming
from tests.client.footage import NOON, browser_page, gpx, write_clip
from tests.drives import city
from tests.drives.city import reviewing
from tests.drives.town import crop, rows, signs_in
from tests.helpers import LIMIT_50, STOP, YIELD_OVER_30, drawn, users_environment
from tests.serving import needs

MARKUP = "<img src=x onerror=alert(1)>"
CLIPS = [f"20240323_12000{second}.mp4" for second in (0, 2, 4, 6)]
LABELS = {"speed_limit_50", "stop", "yield", "speed_limit_30"}


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """One drive in four clips. The stop sign is in view across the join of the last two."""
    folder = tmp_path_factory.mktemp("cards") / f"{MARKUP} #1? \udcff"
    folder.mkdir()
    limit, stop = (drawn(number, 640, 360).pixels for number in (LIMIT_50 + 6, STOP))
    road = np.concatenate([stop[:, :320], stop[:, 319::-1]], axis=1)
    limit, pair = np.roll(limit, -300, axis=1), road.copy()
    pair[:250, 440:] = drawn(YIELD_OVER_30).pixels[130:380, 880:1080]
    halves = [(limit, road), (road, road), (pair, stop), (stop, road)]
    for name, (first, second) in zip(CLIPS, halves, strict=True):
        write_clip(folder.parent / name, [first] * 5 + [second] * 5, 5).replace(folder / name)
    (folder.parent / "log.gpx").write_text(gpx(NOON - 2, 12), "utf-8")
    return folder


@pytest.fixture(scope="module")
def options(card, server):
    placed = {"gps": card.parent / "log.gpx", "clock_offset": 0, "country": "DE"}
    return placed | {"server": server.address, "signs": LABELS}


@pytest.fixture(scope="module")
def whole(card, options):
    list(find_signs(card, inventory=card.parent / "whole.gpkg", **options))
    return card.parent / "whole.gpkg"


@pytest.fixture
def path(whole, tmp_path):
    return shutil.copy(whole, tmp_path / "signs.gpkg")


@pytest.fixture(scope="module")
def page():
    with browser_page() as opened:
        opened.set_default_timeout(10_000)
        yield opened


def clips_read(*inputs, **options):
    updates = watch_frames(*inputs, **options)
    return list(dict.fromkeys(update.clip.source.rpartition("/")[2] for update in updates))


def ask(url, route="", body=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port)
    connection.request("POST" if body else "GET", address.path + route, body, headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_a_stopped_job_resumes_and_ends_as_an_unbroken_one(card, whole, options, tmp_path):
    assert sorted(sign["label"] for sign in signs_in(whole)) == sorted(LABELS)
    options = options | {"inventory": (path := tmp_path / "signs.gpkg")}
    updates = watch_frames(card, **options)
    list(islice(updates, 33))
    # A kill now would keep these.
    assert len(rows(path, "SELECT * FROM files WHERE is_whole")) == 2
    updates.close()
    assert clips_read(card, **options) == CLIPS[1:]  # the second leads into the third
    query = "SELECT label, status, times_seen, latitude, last_seen FROM signs ORDER BY label"
    assert rows(path, query) == rows(whole, query)
    before = path.read_bytes()
    assert clips_read(card, **options) == []
    assert clips_read(card, events=tmp_path / "events", **options) == CLIPS
    assert path.read_bytes() == before


def test_footage_without_positions_is_named_and_can_be_added_later(card, options, tmp_path, caplog):
    options = options | {"inventory": (path := tmp_path / "signs.gpkg")}
    with caplog.at_level(logging.WARNING):
        assert clips_read(card / CLIPS[0], **options | {"gps": None}) == CLIPS[:1]
    assert "want of a position: 1 file and 1 sign" in caplog.text and not path.exists()
    assert clips_read(card / CLIPS[0], **options) == CLIPS[:1] and len(signs_in(path)) == 1
    with pytest.raises(SettingError, match=r"must end in \.gpkg"):
        clips_read(card, **options | {"inventory": tmp_path / "signs.db"})


def test_footage_is_known_by_its_content_wherever_it_lies(card, options, tmp_path):
    options = options | {"inventory": (path := tmp_path / "signs.gpkg")}
    clips_read(clip := shutil.copy(card / CLIPS[0], tmp_path / CLIPS[0]), **options)
    with reviewing(path) as url:
        assert ask(url, "footage/1") == (200, clip.read_bytes())
        assert ask(url, "footage/1", Range="bytes=4-11") == (206, clip.read_bytes()[4:12])
        assert ask(url, "footage/1", Range="bytes=99999999-")[0] == 416
        shutil.copy(card / CLIPS[1], clip)  # the dashcam has used the name again
        assert ask(url, "footage/1")[0] == ask(url, "footage/2")[0] == 404
        assert b"footage/" not in ask(url, "sign/1")[1]
        assert clips_read(card / CLIPS[0], **options) == []
        assert ask(url, "footage/1") == (200, (card / CLIPS[0]).read_bytes())
    assert CliRunner().invoke(inventory, [str(path), "--forget", str(clip)]).exit_code == 1
    assert CliRunner().invoke(inventory, [str(path), "--forget", str(card)]).stdout == "0 signs\n"


@needs("chromium")
def test_review_correct_export_and_read_the_dataset(page, path, tmp_path):
    def shows(label):
        page.locator("#detail h2").get_by_text(label.replace("_", " "), exact=True).wait_for()

    queue = [sign["label"] for sign in rows(path, "SELECT * FROM signs ORDER BY certainty, fid")]
    page.set_viewport_size({"width": 1280, "height": 800})
    with reviewing(path) as url:
        page.goto(url)
        shows(queue[0])
        assert MARKUP in page.inner_text(".sightings")
        link = page.locator(".moment").get_attribute("href")
        with page.context.browser.new_page() as player:
            player.goto(url + link)
            player.wait_for_function("document.querySelector('video').videoWidth === 640")
        page.keyboard.type("cxrSpeed limit 60\n")
        shows(queue[3])
        for keys, notice in ((f"r{MARKUP}\n", "Save again"), ("\n", "That was the last")):
            page.keyboard.type(keys)
            page.get_by_text(notice).wait_for()
        decided = [
            (queue[0], "confirmed"),
            (queue[1], "rejected"),
            ("speed_limit_60", "relabelled"),
            (MARKUP, "relabelled"),
        ]
        assert {(sign["label"], sign["review"]) for sign in signs_in(path)} == set(decided)
        assert page.inner_text("#total") == "4 signs, 0 to review"
        with page.expect_download() as download:
            page.get_by_text("Training data").click()
        zipfile.ZipFile(download.value.path()).extractall(tmp_path)
        page.keyboard.type("u")
        shows(queue[3])
        assert len(signs_in(path, "review = 'unreviewed'")) == 1
        page.goto("about:blank")
    folder = tmp_path / "corrections"
    check = check_datasets([folder], Naming(file=folder / "names.yaml"))
    assert check.findings.faults == [] and check.new_labels == (MARKUP,)
    labels = [sign.label for picture in check.corpus.crops for sign in picture.signs]
    assert sorted(labels) == sorted([queue[0], "other", "speed_limit_60", MARKUP])
    assert check.corpus.split(held_out=False).unfinished, "training needs whole frames"


@needs("chromium")
def test_the_map_zooms_filters_and_asks_only_the_named_host_for_tiles(page, tmp_path):
    class TileServer(BaseHTTPRequestHandler):
        def do_GET(self):
            referrers.add(self.headers["Referer"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(crop("stop"))

        def log_message(self, *_):
            pass

    referrers, host = set(), HTTPServer(("127.0.0.1", 0), TileServer)
    threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
    tiles = Tiles.of(f"http://127.0.0.1:{host.server_port}/{{z}}/{{x}}/{{y}}.png", MARKUP)
    city.build(path := tmp_path / "city.gpkg", 20, 25)
    page.set_viewport_size({"width": 360, "height": 700})
    with host, reviewing(path, tiles=tiles) as url:
        page.goto(url)
        page.wait_for_selector(".crowd")
        assert sum(map(int, page.locator(".crowd").all_inner_texts())) > 480
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_text("Show more").click()
        page.locator("#cards figure").nth(95).click()
        page.wait_for_selector(".pin .current")
        page.select_option("#label", "stop")
        page.wait_for_selector("#cards [data-label=yield]", state="detached")
        page.wait_for_selector("#cards [aria-current]")
        stops = len(signs_in(path, "label = 'stop'"))
        assert page.locator("#cards [data-label=stop]").count() == min(48, stops)
        assert page.get_by_role("button", name="new").inner_text() == f"new {stops}"
        assert MARKUP in page.inner_text(".leaflet-control-attribution")
        page.wait_for_load_state("networkidle")
        page.goto("about:blank")
        host.shutdown()
    assert referrers == {f"http://{urlsplit(url).netloc}/"}
    for wrong in ("file:///{z}/{x}/{y}", "https://a.test/", "https://a.test; b/{z}/{x}/{y}"):
        with pytest.raises(SettingError, match="--tiles"):
            Tiles.of(wrong, None)


def test_only_the_page_itself_can_read_or_change_the_inventory(path):
    command = [sys.executable, "-m", "signsight", "review", path, "--no-browser"]
    before, reject = path.read_bytes(), json.dumps({"verdict": "reject", "seen": 1})
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=users_environment()
    ) as run:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/\S{22}/", run.stderr.readline())[0]
            origin = url.rsplit("/", 2)[0]
            assert (
                ask(f"{origin}/")[0]
                == ask(f"{origin}/sign/1", body=reject, Origin=origin)[0]
                == 404
            )
            assert ask(url, Host="elsewhere.test")[0] == ask(url, Origin="null")[0] == 403
            assert ask(url, "sign/1", reject)[0] == 403
            assert ask(url, "sign/1", reject, Origin="http://elsewhere.test")[0] == 403
            for body in ("{", '{"verdict": "drop", "seen": 1}', " " * 5000):
                assert ask(url, "sign/1", body, Origin=origin)[0] == 400
            assert ask(url, "map?west=nan")[0] == ask(url, f"queue?after={10**30}")[0] == 400
            assert ask(url, "footage/../signs.gpkg")[0] == ask(url, "sign/99")[0] == 404
            assert path.read_bytes() == before
            assert ask(url, "sign/1", reject, Origin=origin)[0] == 200
        finally:
            run.terminate()
        assert run.wait() == 0 and "Traceback" not in run.stderr.read()
    assert signs_in(path)[0]["review"] == "rejected"


def test_the_dataset_has_whole_signs_and_frames_that_show_no_misread_one(path, tmp_path):
    def frames(verdict, **options):
        with writing(path) as database:
            correct(database, sign["fid"], verdict, **options)
            write_dataset(database, tmp_path / "set")
        return {frame.name.partition("_")[0] for frame in tmp_path.glob("set/frames/*")}

    (sign,) = signs_in(path, "label = 'speed_limit_50'")
    assert frames("confirm") == {"file1"}
    # The ring reaches every edge.
    ring = read_picture(next(tmp_path.glob("set/crops/speed_limit_50/*"))).astype(int)
    red = ring[..., 0] - ring[..., 1] > 80
    assert all(edge.any() for edge in (red[:3], red[-3:], red[:, :3], red[:, -3:]))
    assert frames("relabel", label="speed_limit_60") == {"drawn1"}


def test_exports_replace_only_earlier_exports(path, tmp_path, monkeypatch):
    def export(*arguments):
        return CliRunner().invoke(inventory, [str(path), *arguments])

    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("sign,label\n")
    for refused in ("--csv=mine.csv", "--geojson=signs.gpkg", "--dataset=."):
        assert isinstance(export(refused).exception, SettingError)
    assert "No sign has been reviewed" in str(export("--dataset=crops").exception)
    for label in ("yield", "stop"):
        with writing(path) as database:
            correct(database, 1, "relabel", label=label)
        assert export("--csv=a.csv", "--geojson=a.json", "--dataset=crops").exit_code == 0
    assert [crop.parent.name for crop in tmp_path.glob("crops/crops/*/*")] == ["stop"]
    assert len(json.loads((tmp_path / "a.json").read_bytes())["features"]) == 4
    assert len((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()) == 5
