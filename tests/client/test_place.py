import json
import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from signsight import Clip, Route, gpsd_route, read_log
from signsight_client.sources import planning
from signsight_client.sources.inputs import find_sources
from signsight_client.sources.planning import Filming, Plan
from signsight_core.osm import osm_tags
from signsight_drives.countries import speed_unit
from tests.client.footage import NOON, gpx, write_clip
from tests.drives.logs import north, novatek_record, rmc
from tests.serving import needs

BLANK = [np.zeros((16, 16, 3), np.uint8)] * 10
TRACK = north(range(60))


def plan(*paths, **filming):
    return list(Plan(find_sources(paths), Filming(**filming)).clips.values())


@pytest.mark.parametrize(("text", "problems"), [("", 0), ("<gpx><trk/></gpx>", 0), ("<gpx", 1)])
def test_a_log_without_fixes_is_no_damage(tmp_path, text, problems):
    write_clip(tmp_path / "a.mp4", BLANK, 1).with_suffix(".gpx").write_text(text)
    assert len(Plan(find_sources([tmp_path]), Filming()).problems) == problems


@needs("exiftool", "ffmpeg")
def test_the_track_inside_a_video(tmp_path):
    cues = (f"{n}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{rmc(TRACK[n])}\n" for n in range(2, 6))
    (tmp_path / "gps.srt").write_text("".join(cues))
    plain = write_clip(tmp_path / "plain.mp4", BLANK, 1, NOON + 7200)
    mux = ["ffmpeg", "-i", plain, "-i", "gps.srt", "-c:v", "copy", "-c:s", "mov_text", "./-a.mov"]
    subprocess.run(mux, cwd=tmp_path, check=True, capture_output=True)
    (clip,) = plan(tmp_path / "-a.mov")
    assert clip.start == NOON
    assert clip.position(3) == pytest.approx((48.0003, 11, 0))
    assert clip.position(1) is None


@needs("exiftool")
def test_a_track_on_a_stream_that_the_programme_table_omits(tmp_path):
    video = write_clip(tmp_path / "a.ts", BLANK, 1)
    with video.open("ab") as file:
        for count, fix in enumerate(TRACK[:10]):
            payload = b"\0\0\1\xbf\0\xb2" + novatek_record(fix)
            file.write(bytes([0x47, 0x43, 0, 0x10 + count]) + payload.ljust(184, b"\0"))
    (clip,) = plan(video)
    assert clip.position(3)[:2] == pytest.approx((48.0003, 11), abs=1e-5)


def test_a_photos_exif(tmp_path):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2024:03:23 14:00:04"}
    Image.fromarray(BLANK[0]).save(tmp_path / "1.jpg", exif=exif)
    exif[IFD.Exif] |= {Base.OffsetTimeOriginal: "+02:00"}
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "S",
        GPS.GPSLatitude: (33, 30, 36),
        GPS.GPSLongitudeRef: "W",
        GPS.GPSLongitude: (70, 15, 0),
        GPS.GPSImgDirection: 12.5,
    }
    Image.fromarray(BLANK[0]).save(tmp_path / "2.jpg", exif=exif)
    zoneless, placed = plan(tmp_path)
    assert (zoneless.start, zoneless.position(0), placed.start) == (None, None, NOON + 4)
    assert placed.position(0) == pytest.approx((-33.51, -70.25, 12.5))
    (tmp_path / "a.gpx").write_text(gpx(NOON, 9))
    zoneless, _ = plan(tmp_path, route=Route(read_log(tmp_path / "a.gpx")), clock_offset=-7200)
    assert zoneless.position(0) == pytest.approx((48.0004, 11, 0))


@needs("exiftool")
def test_a_video_without_gps_among_others(tmp_path, monkeypatch):
    warned = []
    monkeypatch.setattr(planning.log, "warning", lambda text, *parts: warned.append(text % parts))
    bare = write_clip(tmp_path / "a.mp4", BLANK, 1)
    plan(bare)
    assert warned == []
    write_clip(tmp_path / "b.mp4", BLANK, 1).with_suffix(".gpx").write_text(gpx(NOON, 10))
    plan(tmp_path)
    assert warned == [f"{bare}: no positions, since it has no GPS fixes, though other videos have"]


def test_the_users_pattern_for_a_rear_camera():
    assert Filming(rear="*b.MP4").is_rear("card/001B.mp4")
    assert not Filming(rear="").is_rear("20240323_120000_NR.mp4")


def test_pictures_taken_at_an_uneven_rate(tmp_path):
    for number, second in enumerate((0, 2, 9)):
        exif = Image.Exif()
        exif[IFD.Exif] = {Base.DateTimeOriginal: f"2024:03:23 14:00:0{second}"}
        Image.fromarray(BLANK[0]).save(tmp_path / f"{number}.jpg", exif=exif)
    clip, *_ = plan(tmp_path, frame_rate=5, route=Route(TRACK), clock_offset=-7200)
    assert [clip.position(at).latitude for at in (0.2, 0.4)] == pytest.approx([48.0002, 48.0009])


def test_a_fingerprint_follows_the_footage(tmp_path):
    for name in ("card", "elsewhere"):
        (tmp_path / name).mkdir()
    first = write_clip(tmp_path / "card/1.mp4", BLANK, 1)
    moved = shutil.copy(first, tmp_path / "elsewhere/renamed.mp4")
    other = write_clip(tmp_path / "elsewhere/1.mp4", [BLANK[0] + 99] * 10, 1)
    clips = Plan(find_sources([first, moved, other]), Filming(), place=False).clips.values()
    assert [clip.fingerprint == Clip(str(first)).fingerprint for clip in clips] == [1, 1, 0]


@pytest.mark.parametrize(
    ("label", "country", "tags"),
    [
        ("speed_limit_30", None, {"traffic_sign": "maxspeed"}),
        ("speed_limit_30", "de", {"traffic_sign": "maxspeed", "maxspeed": "30"}),
        ("speed_limit_30", "UK", {"traffic_sign": "maxspeed", "maxspeed": "30 mph"}),
        ("end_of_speed_limit", "DE", {"traffic_sign": "maxspeed", "maxspeed": "implicit"}),
        ("yield", "DE", {"traffic_sign": "give_way"}),
        ("my own sign", "US", {"traffic_sign": "my own sign"}),
    ],
)
def test_tags(label, country, tags):
    assert osm_tags(label, country and speed_unit(country)) == tags


def test_a_live_receivers_spike_is_dropped():
    reports = [{"class": "TPV", "mode": 3, "lat": lat, "lon": 11} for lat in (48, 49, 48.0001)]
    with (
        socket.create_server(("127.0.0.1", 0)) as gpsd,
        gpsd_route(*gpsd.getsockname()) as route,
        gpsd.accept()[0] as link,
    ):
        for report in reports:
            link.sendall(json.dumps(report).encode() + b"\n")
        deadline = time.monotonic() + 20
        while len(route.fixes) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        assert [fix.position.latitude for fix in route.fixes] == [48, 48.0001]


@needs("gpsd")
def test_a_real_gpsd_that_starts_late():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with socket.create_server(("127.0.0.1", 0)) as receiver, gpsd_route("127.0.0.1", port) as route:
        receiver.settimeout(20)
        device = f"tcp://127.0.0.1:{receiver.getsockname()[1]}"
        with subprocess.Popen([shutil.which("gpsd"), "-Nnb", "-S", str(port), device]) as gpsd:
            try:
                with receiver.accept()[0] as serial:
                    for second in range(60):
                        serial.sendall(rmc(TRACK[second]).encode())
                        time.sleep(0.2)
                        if route.fixes:
                            break
            finally:
                gpsd.terminate()
        now = route.fixes[-1].time
        assert abs(now - datetime.now(UTC).timestamp()) < 30
        assert route.at(now + 1)[:2] == pytest.approx((48 + second / 1e4, 11), abs=2.5e-4)
        assert route.at(now + 5) is None
