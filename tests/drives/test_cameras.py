"""Cards as cameras write them, through `signsight detect`."""

import shutil
from fractions import Fraction

import av
import pytest
from click.testing import CliRunner

from signsight.commands.detect import detect
from signsight_client.drawn.drive import draw_frame
from signsight_client.sources.recordings import stated_time_scale
from signsight_drives.gps.route import Fix, Position
from signsight_drives.times import HOUR, posix_time
from tests.client.footage import NOON, iso
from tests.drives.logs import (
    add_gopro_track,
    add_novatek_track,
    gga,
    gpx_of,
    nmea_of,
    north,
    rmc,
    sentence,
    zda,
)
from tests.helpers import encoded, json_lines
from tests.serving import needs

LOCAL = 2 * HOUR
PHONE = north(range(-60, 300))
APPROACH = [draw_frame(number, 640, 360).pixels for number in (282, 287, 292)]
ROAD = APPROACH[0] * 0 + 120


def film(path, created=None, *, seen=(5,), tags=None, handler=None):
    """Ten seconds, in which a stop sign is last seen at each second of `seen`."""
    frames = {0: ROAD, 48: ROAD, 49: ROAD}  # by fifths of a second; few, so as to be quick
    for second in seen:
        frames |= {second * 5 - 2 + step: one for step, one in enumerate([*APPROACH, ROAD])}
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"movflags": "use_metadata_tags"} if tags else {}
    with av.open(str(path), "w", "mp4", options) as container:
        container.metadata.update(tags or {})
        if created is not None:
            container.metadata["creation_time"] = iso(NOON + created)
        stream = container.add_stream("libx264", 5, {"crf": "18", "preset": "ultrafast"})
        stream.height, stream.width = ROAD.shape[:2]
        stream.metadata.update({"handler_name": handler} if handler else {})
        for tick, picture in sorted(frames.items()):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 5)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture
def events(tmp_path, server):
    def events(*options, gps=None):
        if gps is not None:
            (tmp_path / "phone.log").write_text(gps)
            options = *options, "--gps", tmp_path / "phone.log"
        out = tmp_path / "events.jsonl"
        arguments = [tmp_path, "--server", server.address, "--events", out, *options]
        result = CliRunner().invoke(detect, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json_lines(out.read_text())

    return events


def seconds(events):
    """Where each sign lies, as seconds of driving from noon. Its time must say the same."""
    places = [event["latitude"] and round((event["latitude"] - 48) * 1e4, 1) for event in events]
    for event, place in zip(events, places, strict=True):
        if place is not None:
            assert (posix_time(event["utc"]) - NOON, event["longitude"]) == (place, 11)
    return places


def test_a_phone_that_stamps_the_end(tmp_path, events):
    film(tmp_path / "VID_20240323_120000.mp4", 10, tags={"com.android.version": "14"})
    film(tmp_path / "renamed.mp4", 110, tags={"com.android.version": "14"})
    assert seconds(events(gps=gpx_of(PHONE))) == [5, 105]


def test_a_phones_time_lapse_and_slow_motion():
    tags = [{"com.android.capture.fps": rate} for rate in ("1.0", "30", "60", "240", "0", "nan")]
    assert [stated_time_scale(one, 29.97) for one in tags] == [30, None, None, 1 / 8, None, None]


def test_an_iphones_export(tmp_path, events):
    tags = {"com.apple.quicktime.creationdate": "2024-03-23T14:00:00+0200"}
    film(tmp_path / "IMG_0001.MOV", 200, tags=tags)
    assert seconds(events(gps=gpx_of(PHONE))) == [5]


def test_chapters_that_share_a_creation_time(tmp_path, events):
    for name in ("GH010001.MP4", "GH020001.MP4"):
        film(tmp_path / name, 0, handler="GoPro AVC")
    assert seconds(events(gps=gpx_of(PHONE))) == [5, 15]


def test_a_dropout_on_a_camera_set_to_local_time(tmp_path, events):
    for start, fixes, seen in ((0, 11, 5), (10, 6, 3), (20, 11, 5)):
        video = film(tmp_path / f"20240323_1400{start:02}.mp4", LOCAL + start, seen=[seen])
        video.with_suffix(".nmea").write_text(nmea_of(north(range(start, start + fixes))))
    assert seconds(events()) == [5, 13, 25]


def test_a_logger_that_missed_the_week_rollover(tmp_path, events):
    fixes = north(range(11), -1024 * 7 * 24 * HOUR)
    film(tmp_path / "a.mp4", 0).with_suffix(".gpx").write_text(gpx_of(fixes))
    assert seconds(events()) == [5]


def test_one_log_for_both_lenses_and_a_log_under_any_ending(tmp_path, events):
    for name in ("20240323_120000_NF.mp4", "20240323_120000_NR.mp4", "walk.mp4"):
        film(tmp_path / name, 0)
    lines = (f"[{fix.time * 1000:.0f}]{rmc(fix)}" for fix in north(range(11)))
    (tmp_path / "20240323_120000_N.gps").write_text("".join(lines))
    (tmp_path / "WALK.txt").write_text(gpx_of(north(range(100, 111))))
    (tmp_path / "walk.json").write_text("{}")
    found = events()
    assert seconds(found) == [5, 5, 105]
    assert [event["facing"] for event in found] == ["forward", "backward", "forward"]


def test_rear_cameras_can_be_left_out(tmp_path, events):
    front = film(tmp_path / "2024-03-23_12-00-00-front.mp4", 0)
    for name in ("2024-03-23_12-00-00-left_repeater", "NO20240323-120000-000001B"):
        shutil.copy(front, front.with_stem(name))
    assert [event["source"] for event in events("--skip-rear")] == [str(front)]


def test_logs_that_are_cut_short_or_have_no_rmc(tmp_path, events, warnings):
    film(tmp_path / "a.mp4", 0)
    assert seconds(events(gps=gpx_of(PHONE)[:-60])) == [5]
    assert "cut short" in warnings()
    garmin = sentence("PGRMC,A,218.8,100,,,,,,A,3,1,2,4,30")
    assert seconds(events(gps=garmin + "".join(gga(fix) + zda(fix) for fix in PHONE))) == [5]


@needs("exiftool")
def test_a_gopro_before_it_has_a_lock(tmp_path, events, warnings):
    def sample(second):
        fixes = north(second + tenth / 10 for tenth in range(10))
        return (fixes, True) if second >= 5 else ([Fix(fixes[0].time, Position(45, 5))], False)

    add_gopro_track(film(tmp_path / "GH010001.MP4", LOCAL, seen=(2, 8)), map(sample, range(10)))
    assert seconds(events()) == [None, 8]
    assert "no position for a sign at 2.0 s" in warnings()
    assert seconds(events(gps=gpx_of(PHONE))) == [2, 8]  # its own track still dates it


@needs("exiftool")
def test_a_dashcam_that_stamps_the_end_in_local_time(tmp_path, events):
    add_novatek_track(film(tmp_path / "FILE0001.MP4", LOCAL + 10), north(range(10)))
    (event,) = events()
    assert event["utc"] == "2024-03-23T12:00:05.000Z"
    assert event["latitude"] == pytest.approx(48.0005, abs=1e-5)  # it keeps 32-bit floats


@needs("exiftool")
def test_time_lapses(tmp_path, events):
    samples = [(north([second]), True) for second in range(50)]
    add_gopro_track(film(tmp_path / "GH010001.MP4", 0), samples, milliseconds=200)
    assert seconds(events()) == [25]
    (tmp_path / "GH010001.MP4").unlink()
    film(tmp_path / "a.mp4", 0)
    assert seconds(events("--time-scale=30", gps=gpx_of(PHONE))) == [150]


def test_a_position_that_is_only_in_xmp(tmp_path, events):
    xmp = """<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:e="http://ns.adobe.com/exif/1.0/">
        <d e:GPSLatitude="10,30.0N"><e:GPSLongitude>20,15,36W</e:GPSLongitude></d></x:xmpmeta>"""
    (tmp_path / "a.jpg").write_bytes(encoded(APPROACH[-1], xmp=xmp.encode()))
    assert [(event["latitude"], event["longitude"]) for event in events()] == [(10.5, -20.26)]


@pytest.mark.parametrize(
    ("log", "warning"),
    [
        (gpx_of(PHONE).replace("trkpt", "rtept"), "no recorded track"),
        (nmea_of(PHONE).replace(",20,", ",21,"), "fail their checksum"),
        (rmc(PHONE[0], status="V"), "holds no fixes"),
        (gpx_of(PHONE[:20] + PHONE[-20:]), "in a gap"),
        (None, "needs exiftool"),
    ],
    ids=["routes", "checksums", "no lock", "gap", "no exiftool"],
)
def test_no_position_comes_with_a_warning(tmp_path, events, warnings, monkeypatch, log, warning):
    monkeypatch.setenv("PATH", "")
    video = film(tmp_path / "a.mp4", 0)
    if log:
        video.with_suffix(".gps").write_text(log)
    assert seconds(events()) == [None]
    assert warning in warnings()
