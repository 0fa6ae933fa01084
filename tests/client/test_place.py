import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime

import numpy as np
import pynmea2
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from signsight import Route, SignSightError, gpsd_route, read_log
from signsight_client.outputs.geojson import osm_tags
from signsight_client.sources.inputs import find_sources
from signsight_client.sources.planning import Filming, Plan
from signsight_client.sources.recordings import looks_rear
from signsight_drives.countries import speed_unit
from signsight_drives.gps.route import Fix, Position
from tests.client.footage import NOON, gpx, write_clip
from tests.serving import needs

BLANK = [np.zeros((16, 16, 3), np.uint8)] * 10


def rmc(second, status="A"):
    fields = f"1200{second:02}.00,{status},48{second:02}.000,S,01130.000,W,20,180.0,230324,,,A"
    return str(pynmea2.RMC("GN", "RMC", fields.split(",")))


def plan(*paths, **filming):
    return list(Plan(find_sources(paths), Filming(**filming)).clips.values())


def test_a_route_gives_no_position_outside_itself_or_in_a_tunnel():
    places = {0: (1, 179.9999), 2: (1, -179.9999), 3: (0, 0), 100: (2, 9), 900: (2, 9.00001)}
    route = Route(Fix(time, Position(*place)) for time, place in places.items())
    assert route.at(1.5) == pytest.approx((1, -179.99995, 90))
    assert [route.at(time) for time in (-0.1, 3, 50, 900.1)] == [None] * 4
    assert route.at(500) == pytest.approx((2, 9.000005, None))  # parked


def test_a_standing_vehicle_keeps_its_heading():
    places = [(1, 1), (1, 0.999), (1.00001, 0.999), (0.99999, 0.999, 17)]
    route = Route(Fix(time, Position(*place)) for time, place in enumerate(places))
    assert [route.at(time).heading for time in (1, 2, 3)] == pytest.approx([270] * 3)


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
        lambda text: text.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        lambda text: text.replace("GPX/1/1", "GPX/1/0").replace("+00:00", "").encode(),
        lambda text: text.replace("T12:", "T14:").replace("+00:00", ".000+02:00").encode(),
    ],
)
def test_gpx_as_it_is_saved(tmp_path, save):
    (path := tmp_path / "a.GPX").write_bytes(save(gpx(NOON, 2)))
    assert read_log(path) == [Fix(NOON + n, Position(48 + n / 1e4, 11)) for n in range(3)]


def test_nmea_as_it_is_logged(tmp_path):
    garbled = rmc(2).replace("4802", "4809")
    lines = ["\xff\0", rmc(0, "V"), f"[1711195201000]{rmc(1)}", garbled, rmc(3)[:34], rmc(6)]
    (path := tmp_path / "a.log").write_text("\r\n".join(lines), "latin-1")
    assert read_log(path) == [Fix(NOON + n, Position(-48 - n / 60, -11.5, 180)) for n in (1, 6)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.gpx", "<gpx><trk>", "no element found"),
        ("a.gpx", '<gpx><trkpt lat="1" lon="2"/></gpx>', "track points have no times"),
        ("a.gpx", gpx(NOON, 1).replace("48.0", "48,0"), "48,0"),
        ("a.csv", "lat,lon\n1,2\n", "no NMEA RMC sentences"),
    ],
)
def test_an_unreadable_log_names_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(SignSightError, match=cause):
        read_log(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "created", "beside", "filming", "start"),
    [
        ("a.mp4", NOON + 5, None, {}, NOON + 5),
        ("a.mp4", NOON + 7200, None, {"clock_offset": -7200}, NOON),
        ("a.mp4", NOON + 7200, None, {"start": NOON}, NOON),
        ("a.mp4", None, None, {}, None),
        ("20240323_140000.mp4", None, None, {}, None),
        ("20240323_140000.mp4", None, None, {"clock_offset": -7200}, NOON),
        ("a.mp4", None, 10, {}, NOON),
        ("a.mp4", NOON + 7200, 10, {}, NOON),
        ("a.mp4", NOON + 1, 10, {}, NOON + 1),
        ("a.mp4", None, 600, {}, None),
        ("a.mp4", None, 600, {"clock_offset": 30}, NOON + 30),
    ],
)
def test_when_a_video_began(tmp_path, name, created, beside, filming, start):
    video = write_clip(tmp_path / name, BLANK, 1, created)
    if beside:
        video.with_suffix(".gpx").write_text(gpx(NOON, beside))
    (clip,) = plan(video, **filming)
    assert clip.start == start
    expected = pytest.approx((48 + (start - NOON + 4) / 1e4, 11, 0)) if beside and start else None
    assert clip.position(4) == expected


@pytest.mark.parametrize(("text", "problems"), [("", 0), ("<gpx><trk/></gpx>", 0), ("<gpx", 1)])
def test_a_log_without_fixes_is_no_damage(tmp_path, text, problems):
    write_clip(tmp_path / "a.mp4", BLANK, 1).with_suffix(".gpx").write_text(text)
    assert len(Plan(find_sources([tmp_path]), Filming()).problems) == problems


@needs("exiftool", "ffmpeg")
def test_the_track_inside_a_video(tmp_path):
    cues = (f"{n}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{rmc(n)}\n\n" for n in range(2, 6))
    (tmp_path / "gps.srt").write_text("".join(cues))
    plain = write_clip(tmp_path / "plain.mp4", BLANK, 1, NOON + 7200)
    mux = ["ffmpeg", "-i", plain, "-i", "gps.srt", "-c:v", "copy", "-c:s", "mov_text", "./-a.mov"]
    subprocess.run(mux, cwd=tmp_path, check=True, capture_output=True)
    (clip,) = plan(tmp_path / "-a.mov")
    assert clip.start == NOON
    assert clip.position(3) == pytest.approx((-48.05, -11.5, 180))
    assert clip.position(1) is None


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


@pytest.mark.parametrize(
    ("names", "offsets"),
    [
        ("20240323_120000_NF 20240323_120010_EF 20240323_130000_NF", [0, 10, 0]),
        ("20240323_120000_001F 20240323_120000_002R 20240323_120010_003F", [0, 0, 10]),
        ("2024_0323_120000 2024_0323_120009 2024_0323_120018", [0, 9, 18]),
        ("20240323_120000_1 20240323_120000_2", [0, 0]),
        ("FILE0009 FILE0010 FILE0012", [0, 10, 0]),
        ("home work", [0, 0]),
    ],
)
def test_consecutive_clips(tmp_path, names, offsets):
    clips = plan(*(write_clip(tmp_path / f"{name}.mp4", BLANK, 1) for name in names.split()))
    assert [c.offset for c in sorted(clips, key=lambda clip: clip.source)] == offsets
    assert len({clip.drive for clip in clips}) == offsets.count(0)


def test_a_rear_cameras_names(tmp_path):
    rear = "20240323_120000_NR 2024_0323_120000_001R FILE0001_R Rear/a 12-00-00-back van_rear_2"
    front = "20240323_120000_NF drive_back FILE0001 TOUR rearranged 4k_HDR rear/front/a"
    names = rear.split() + front.split()
    assert [name for name in names if looks_rear(tmp_path / f"{name}.mp4")] == rear.split()
    assert Filming(rear="*b.MP4").is_rear("card/001B.mp4")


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
                        serial.sendall(f"{rmc(second)}\r\n".encode())
                        time.sleep(0.2)
                        if route.fixes:
                            break
            finally:
                gpsd.terminate()
        now = route.fixes[-1].time
        assert abs(now - datetime.now(UTC).timestamp()) < 30
        assert route.at(now + 1) == pytest.approx((-48 - second / 60, -11.5, 180), abs=0.04)
        assert route.at(now + 5) is None
