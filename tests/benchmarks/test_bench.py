import json

import pytest

from signsight_bench.load import Traffic, drive
from signsight_models.errors import SignSightError
from tests.helpers import STOP, drawn, encoded, signsight


def test_the_served_rate_is_what_the_server_counted(server, metric):
    before = metric("signsight_frames_total", outcome="answered")
    load = drive([server.address] * 2, Traffic([encoded(drawn(STOP).pixels)], 1), processes=2)
    counted = metric("signsight_frames_total", outcome="answered") - before
    assert 0 < load.frames_per_second < counted
    assert (load.skipped, load.boxes_per_frame) == (0, 1)


def test_refused_frames_never_count_as_speed(server):
    with pytest.raises(SignSightError, match="refused a frame"):
        drive([server.address], Traffic([b"junk"], 0.2))


def test_bench_with_its_peer(tmp_path):
    picture = tmp_path / "stop.png"
    picture.write_bytes(encoded(drawn(STOP, 1920, 1080).pixels, "PNG"))
    report = json.loads(signsight("bench", picture, "--seconds=0.5", "--peers", "--json").stdout)
    assert report["frames"].startswith("1 given 720p")
    assert report["flat_out"]["boxes_per_frame"] == report["one_camera"]["boxes_per_frame"] == 1
    speeds = report["peer"]["frames_per_second"]
    assert set(speeds) == {"f32", "bf16", "int8"} and min(speeds.values()) > 0
