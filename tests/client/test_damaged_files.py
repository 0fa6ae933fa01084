"""Whatever a card does to a file, reading it gives an answer or an error meant for people."""

import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signsight import Client, FrameError, Route, read_log, read_video
from signsight_client.sources.recordings import read_header
from signsight_drives.gps.logs import GpsError
from tests.client.footage import NOON, gpx
from tests.videos import encode, sliding

NMEA = "".join(
    f"$GPRMC,12000{second}.00,A,480{second}.000,N,01130.000,E,20,180.0,230324,,,A\r\n"
    for second in range(3)
)
LOGS = {"a.gpx": gpx(NOON, 2).encode(), "a.nmea": NMEA.encode()}
VIDEOS = ("a.mp4", "a.mkv", "a.ts", "a.avi")
NOISE = st.binary(max_size=12) | st.sampled_from(
    [b"nan", b"inf", b"9" * 30, b"-", b",", b"\xff" * 4]
)
DAMAGE = st.lists(st.tuples(st.integers(0, 999), NOISE), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("card")
    for name in VIDEOS:
        encode(made / name, [picture[:48, :64] for picture in sliding(14)])
    return made


def spoiled(path, data, damage):
    for place, noise in damage:
        start = len(data) * place // 1000
        data = data[:start] + noise + data[start + len(noise) :]
    path.write_bytes(data)
    return path


@settings(max_examples=300)
@given(st.sampled_from(list(LOGS)), DAMAGE)
def test_a_gps_log_gives_real_places_or_a_gps_error(folder, name, damage):
    with suppress(GpsError):
        for time, place in Route(read_log(spoiled(folder / name, LOGS[name], damage))).fixes:
            assert math.isfinite(time) and abs(place.latitude) <= 90 and abs(place.longitude) <= 180


@settings(max_examples=30)
@given(st.sampled_from(VIDEOS), DAMAGE, st.booleans())
def test_a_video_gives_frames_or_says_why_not(server, folder, name, damage, packets):
    path = spoiled(folder / f"spoiled-{name}", (folder / name).read_bytes(), damage)
    assert math.isfinite(read_header(path).seconds)
    with Client(server.address) as client:
        results = list(client.stream(read_video(path, packets=packets)))
    assert results and all(result.error or result.width for result in results)
    for result in results:
        with suppress(FrameError):
            assert result.frame.pixels().shape[2] == 3
