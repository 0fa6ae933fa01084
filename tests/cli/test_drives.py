import base64
import json
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import pytest

from signsight import Frame, SignWatcher, read_video
from signsight_client.drawn.drive import FRAMES, RATE, SIGNS, SOURCE, draw_frame, drawn_clip
from signsight_core.media.pictures import decode_picture
from tests.client.footage import NOON, browser_page, gpx, write_clip
from tests.helpers import encoded, json_lines, signsight, users_environment
from tests.serving import needs

ROUTE = [
    *("speed_limit_50", "priority_road", "speed_limit_80", "keep_right"),
    *("speed_limit_30", "yield", "no_entry", "stop"),
]
MARKUP = "<img src=x onerror=alert(1)>&amp;"


@pytest.fixture(scope="module")
def pictures():
    """The drawn drive at 5 frames/s. The 80 is last seen at 4.2 s.

    At 4.4 s the edge would cut it, and a model may or may not read that, so that frame is later.
    """
    return [draw_frame(135 if number == 132 else number).pixels for number in range(0, FRAMES, 6)]


@pytest.fixture(scope="module")
def card(tmp_path_factory, pictures):
    """Two clips that join as the 80 is passed, each with its log, and a rear one between them."""
    folder = tmp_path_factory.mktemp("drives") / MARKUP
    folder.mkdir()
    for second, part in ((0, pictures[:20]), (4, pictures[20:])):
        clip = write_clip(folder / f"20240323_14000{second}_NF.mp4", part, 5)
        log = gpx(NOON, second + len(part) // 5 - 1).splitlines()
        clip.with_suffix(".gpx").write_text("\n".join(log[:2] + log[2 + second :]), "utf-8")
    write_clip(folder / "20240323_140000_NR.mp4", pictures[:-5:-1], 5)
    return folder


@pytest.fixture(scope="module")
def answers(card, server):
    out = card.parent
    outputs = [f"--{name}={out / name}" for name in ("events", "jsonl", "geojson")]
    options = ["--server", server.address, "--country=GB", "--report", out / "report.html"]
    signsight("detect", card, *outputs, *options)
    return out


@contextmanager
def running(*arguments):
    command = [sys.executable, "-m", "signsight", "detect", *map(str, arguments)]
    environment = users_environment() | {"BROWSER": "true"}
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("rate", [5, 30])
def test_each_drawn_sign_once_soon_and_in_its_place(client, rate):
    def frames():
        for number in range(0, FRAMES, RATE // rate):
            drawn = draw_frame(number)
            for sign in drawn.signs:
                if sign.box[2] - sign.box[0] >= 24:
                    readable.setdefault(sign.label, number / RATE)
            yield Frame(drawn.pixels, number / RATE, SOURCE)

    clip = drawn_clip() if rate == 5 else replace(drawn_clip(), fov=None)
    readable, watcher = {}, SignWatcher(client.describe(), clips=[clip])
    events = list(watcher.events(client.stream(frames(), **watcher.wanted)))
    records = {event.label: event.id for event in events if event.state == "passed"}
    assert Counter(event.label for event in events if event.state == "passed") == Counter(ROUTE)
    for label, sign in records.items():
        first = next(event for event in events if (event.id, event.label) == (sign, label))
        assert first.state == "confirmed" and first.last_time <= readable[label] + 0.5
    for label, right, _, ahead in SIGNS:
        (event,) = (event for event in events if (event.label, event.state) == (label, "passed"))
        place = clip.position(0).moved((ahead + right) / 2**0.5, (ahead - right) / 2**0.5)
        assert event.sign_position.distance(place) < 1.5
        assert event.side == ("right" if right > 0 else "left")


def test_consecutive_clips_are_one_drive(card, answers):
    events = json_lines((answers / "events").read_text())
    front = {event["label"]: event for event in events if event["facing"] == "forward"}
    assert Counter(event["label"] for event in events) == Counter([*ROUTE, "stop"])
    assert len(front) == len(ROUTE) and len({event["id"] for event in events}) == len(events)
    joined = front["speed_limit_80"]
    assert (joined["source"], joined["camera"]) == (str(card / "20240323_140000_NF.mp4"), MARKUP)
    assert (joined["last_time"], joined["utc"]) == (4.2, "2024-03-23T12:00:04.200Z")
    assert (joined["latitude"], joined["longitude"], joined["heading"]) == (48.00042, 11, 0)
    assert decode_picture(base64.b64decode(joined["crop"])).shape[0] > 100
    assert front["stop"]["latitude"] is None  # the log has ended by then

    lines = json_lines((answers / "jsonl").read_text())
    ahead = [line for line in lines if line["source"].endswith("F.mp4")]
    assert list(dict.fromkeys(line["speed_limit"] for line in ahead)) == [None, 50, 80, 30]
    vehicle = [ahead[21][name] for name in ("utc", "latitude", "longitude", "speed_kmh")]
    assert vehicle == ["2024-03-23T12:00:04.200Z", 48.00042, 11, 40] and joined["speed_kmh"] == 40
    for line in ahead[19:21]:
        boxes = {(found["label"], found["track_id"]) for found in line["detections"]}
        assert ("speed_limit_80", joined["track_id"]) in boxes


def test_a_clip_whose_signs_began_in_the_last_is_not_called_empty(tmp_path, pictures, server):
    blank = [pictures[0] * 0 + 128] * 5
    for second, part in ((0, pictures[:10]), (2, pictures[10:20]), (4, blank)):
        write_clip(tmp_path / f"20240323_14000{second}_NF.mp4", part, 5)
    done = signsight("detect", tmp_path, "--server", server.address, "--signs=speed_limit_80")
    lines = [line.removeprefix(f"{tmp_path}/20240323_") for line in done.stdout.splitlines()]
    assert [line.split()[:2] for line in lines] == [
        ["140000_NF.mp4:", "speed_limit_80"],
        ["140004_NF.mp4:", "no"],
    ]


@needs("ogr2ogr")
def test_gdal_reads_the_geojson(answers):
    command = ["ogr2ogr", "-f", "GeoJSON", "/vsistdout/", answers / "geojson"]
    features = json.loads(subprocess.check_output(command))["features"]
    assert len(features) == len(ROUTE)  # the stop only as the rear camera saw it
    (limit,) = (f for f in features if f["properties"].get("maxspeed") == "80 mph")
    # It is 63 m along a drive at 13 m/s, which this log has at 0.0001 degrees a second.
    assert limit["geometry"]["coordinates"] == pytest.approx([11.00004, 48 + 63 / 13e4], abs=1.5e-5)
    assert (limit["properties"]["position"], limit["properties"]["side"]) == ("sign", "right")
    assert (limit["properties"]["heading"], limit["properties"]["direction"]) == (0, 180)


@needs("chromium")
def test_the_report_in_a_browser(card, answers):
    with browser_page() as page:
        page.goto((answers / "report.html").as_uri())
        front, rear = page.locator("section").all()
        assert front.locator("h2").inner_text() == str(card / "20240323_140000_NF.mp4")
        assert "faces backwards" in rear.inner_text() and not rear.locator(".limits").count()
        crops = page.locator("figure img").evaluate_all("all => all.map(i => i.naturalWidth > 50)")
        assert crops == [True] * 9
        assert front.locator(".map .dot").count() == 7  # the log ends before the stop
        assert front.locator(".timeline rect").count() == 8
        limits = front.locator(".limits title").all_text_contents()
        assert {"80 from 0:04 to 0:07", "80 from 0:05 to 0:07"} & set(limits) and len(limits) == 4
        front.locator(".map").get_by_title("speed limit 50").click()
        assert "speed limit 50" in page.locator(":target").inner_text()


@needs("chromium")
def test_the_live_view_in_a_browser(card, server):
    clip = card / "20240323_140004_NF.mp4"
    options = ["--server", server.address, "--show", "--country=DE"]
    with browser_page() as page, running(clip, *options) as process:
        url = re.search(r"http://127\.0\.0\.1:\S+", process.stderr.readline())[0]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="404"):
            direct.open(url.rsplit("/", 2)[0] + "/0")
        page.goto(url)
        page.get_by_text("Ended").wait_for()
        assert page.inner_text(".source") == str(clip)
        assert page.inner_text(".limit") == "30 km/h"
        assert 0 < int(page.inner_text(".rate")) <= 6 and page.inner_text(".latency").isdigit()
        assert page.evaluate("document.querySelector('.picture').naturalWidth") == 1280
        assert page.locator("#signs .label").first.inner_text() == "stop"
        assert process.wait(30) == 0


def test_pictures_are_photos_unless_they_have_a_rate(tmp_path, pictures, server):
    for number, picture in enumerate(pictures[-3:]):
        (tmp_path / f"{number + 9}.jpg").write_bytes(encoded(picture))
    command = ["detect", tmp_path, "--server", server.address, "--events=-"]
    photos = json_lines(signsight(*command).stdout)
    assert [(e["label"], e["track_id"]) for e in photos] == [("stop", None)] * 3
    (event,) = json_lines(signsight(*command, "--frame-rate=5", "--camera=bike").stdout)
    assert (event["source"], event["camera"], event["last_time"]) == (str(tmp_path), "bike", 0.4)


def test_a_log_that_misses_the_video_is_explained(card, server):
    clip, log = card / "20240323_140004_NF.mp4", card / "20240323_140000_NF.gpx"
    options = ["--gps", log, "--start=2024-03-23T14:00:00Z", "--geojson=-", "--skip-rear"]
    done = signsight("detect", clip, *card.glob("*R.mp4"), "--server", server.address, *options)
    assert json.loads(done.stdout)["features"] == []
    assert "begins -7200 s" in done.stderr and "Examined 30 frames" in done.stderr


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_leaves_whole_files(card, server, tmp_path, kind):
    clip = card / "20240323_140000_NF.mp4"
    outputs = [f"--{name}={tmp_path / name}" for name in ("events", "geojson", "report")]
    options = ["--server", server.address, "--jsonl=-", "--overlay", tmp_path / "out.mp4"]
    with running(clip, *outputs, *options, "--show") as process:  # which makes it last 4 s
        url = process.stderr.readline().split()[-1]
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + "0").close()
        lines = "".join(process.stdout.readline() for _ in range(4))
        process.send_signal(kind)
        frames = json_lines(lines + process.stdout.read())
        assert process.wait(30) == 1 and "interrupted" in process.stderr.read()
    assert len(frames) == len([f.pixels() for f in read_video(tmp_path / "out.mp4")]) < 20
    events = json_lines((tmp_path / "events").read_text())
    assert "speed_limit_50" in [event["label"] for event in events]
    assert len(json.loads((tmp_path / "geojson").read_text())["features"]) == len(events)
    assert (tmp_path / "report").read_text("utf-8").count("<figure id") == len(events)


def test_real_clips(real_data, server):
    done = signsight("detect", real_data("clips"), "--server", server.address, "--events=-")
    events = [(event["source"], event["label"]) for event in json_lines(done.stdout)]
    assert [label for _, label in events].count("stop") == 1
    assert {source for source, _ in events} == {str(real_data("clips") / "germany_stop.mp4")}


def test_real_sequences_at_three_frames_a_second(real_data, server):
    # From the set's own boxes.
    signs = {
        "seq1": ["no_entry", "keep_right"] * 2,
        "seq2": ["speed_limit_80", "speed_limit_60", "speed_limit_50", "speed_limit_50"],
        "seq3": ["no_entry", "keep_right"],
        "seq4": ["no_entry", "keep_right"],
        "seq5": ["speed_limit_100"],
        "seq6": ["no_entry"],
    }
    there = Counter((name, label) for name, labels in signs.items() for label in labels)
    options = ["--server", server.address, "--frame-rate=3", "--events=-"]
    events = json_lines(signsight("detect", real_data("vietnam-sequences"), *options).stdout)
    found = Counter((event["camera"], event["label"]) for event in events)
    assert (found & there).total() >= 12 and (found - there).total() <= 1
