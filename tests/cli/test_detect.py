import re
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from signsight import Detection, logs, read_video
from signsight.main import main
from signsight_client.drawn.drive import FRAMES
from signsight_core.media.pictures import read_picture
from tests.docs.pages import blocks
from tests.helpers import (
    LIMIT_50,
    STOP,
    assert_finds,
    drawn,
    encoded,
    json_lines,
    signsight,
    write_video,
)


@pytest.fixture
def card(tmp_path):
    """A folder as it comes off a camera's card."""
    folder = tmp_path / "card"
    (folder / "video").mkdir(parents=True)
    (folder / "shot10.JPG").write_bytes(encoded(drawn(STOP).pixels))
    (folder / "shot2 [red]ß.png").write_bytes(encoded(drawn(LIMIT_50).pixels, "PNG"))
    for name in ("drive.mov", "drive.mp4"):
        write_video(folder / "video" / name, [drawn(STOP).pixels] * 3, [0, 40, 300])
    for name in ("._shot10.JPG", "notes.txt", "video/drive.gpx"):
        (folder / name).write_text("not media")
    return folder


def test_a_folder_through_a_server(server, card, tmp_path):
    out = tmp_path / "out"
    done = signsight("detect", card, "--server", server.address, "--jsonl=-", "--overlay", out)
    lines = json_lines(done.stdout)
    clip = [(0, 0), (1, 0.04), (2, 0.3)]
    assert [(line["source"], line["frame"], line["time"]) for line in lines] == [
        (str(card / "shot2 [red]ß.png"), 0, 0),
        (str(card / "shot10.JPG"), 0, 0),
        *((str(card / "video" / name), *at) for name in ("drive.mov", "drive.mp4") for at in clip),
    ]
    assert (lines[-1]["width"], lines[-1]["height"]) == (1280, 720)
    assert_finds([Detection(**found) for found in lines[-1]["detections"]], drawn(STOP).signs)
    assert "Examined 8 frames" in done.stderr and "stop 3" in done.stderr

    written = sorted(path.relative_to(out).as_posix() for path in out.rglob("*.*"))
    assert written == ["shot10.JPG", "shot2 [red]ß.png", "video/drive-2.mp4", "video/drive.mp4"]
    assert [frame.time for frame in read_video(out / "video/drive.mp4")] == [0, 0.04, 0.3]
    ys, xs = (read_picture(out / "shot2 [red]ß.png") != drawn(LIMIT_50).pixels).any(2).nonzero()
    x1, y1, x2, y2 = lines[0]["detections"][0]["box"]
    assert xs.min() < x1 and ys.min() < y1 and xs.max() > x2 and ys.max() > y2


def test_each_bad_input_is_named_and_the_others_are_answered(card, tmp_path):
    (card / "a [bold].jpg").write_bytes(b"")
    (card / "b.mp4").write_bytes(b"junk" * 100)
    (card / "c.heic").write_bytes(b"\0\0\0\x18ftypheic")
    (tmp_path / "empty").mkdir()
    done = signsight("detect", "gone.mp4", "empty", "card", cwd=tmp_path, status=1)
    for message in (
        "gone.mp4: no such file",
        "empty: the folder holds no pictures",
        "a [bold].jpg: the picture is empty",
        "b.mp4: not a readable video",
        "c.heic: not a picture",
        "5 problems",
    ):
        assert message in done.stderr
    assert "shot10.JPG: stop " in done.stdout and done.stdout.count(", 0.0 to 0.3 s") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("shot10.JPG --overlay shot10.JPG", "would overwrite the input"),
        ("shot10.JPG --jsonl video/../shot10.JPG", "would overwrite the input"),
        (". --overlay .", "would overwrite the input"),
        (". --overlay one.mp4", "name a folder"),
        ("video/drive.mp4 --overlay out.jpg", "must end in .mp4"),
        ("shot10.JPG --jsonl same.jpg --overlay same.jpg", "both"),
        ("shot10.JPG --events - --jsonl -", "both"),
        ("video/drive.mp4 --report video/drive.gpx", "would overwrite the input"),
        ("shot10.JPG --jsonl notes.txt --report nowhere/a.html", "a folder that exists"),
        ("shot10.JPG --events notes.txt --country EN", "no speed unit is known"),
        ("video --events notes.txt --gps gpsd", "for recordings, give a log"),
        ("video --events notes.txt --start 2024-03-23T12:00Z", "dates one drive"),
        ("video --jsonl notes.txt --max-fps nan", "not a number"),
        ("shot10.JPG --signs nope --jsonl notes.txt", "no sign named 'nope'"),
        ("shot10.JPG --events video/drive.mov", "not an earlier output"),
        ("shot10.JPG --server localhost:1 --model x", "the server's choice"),
    ],
)
def test_wrong_usage_changes_no_file(card, arguments, cause, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in card.rglob("*.*")}

    before = contents()
    monkeypatch.chdir(card)
    monkeypatch.setattr(logs, "to_stderr", lambda: None)  # it would outlast this test
    done = CliRunner().invoke(main, ["detect", *arguments.split()])
    assert done.exit_code == 2 and cause in done.stderr
    assert contents() == before


def test_overlays_inside_the_input_are_not_taken_as_inputs(server, card):
    for _ in range(2):
        done = signsight("detect", card, "--server", server.address, "--overlay", card / "boxed")
        assert "Examined 8 frames" in done.stderr


def test_a_reader_that_leaves_early_causes_no_traceback(server, card):
    (card / "video/drive.gpx").unlink()  # or it gets a warning
    command = [sys.executable, "-m", "signsight", "detect", card, "--server", server.address]
    with subprocess.Popen([*command, "--jsonl=-"], stdout=-1, stderr=-1) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_thin_link_carries_fewer_frames_under_their_own_numbers(server, tmp_path):
    video = write_video(tmp_path / "drive.mp4", [drawn(STOP, 640, 360).pixels] * 10)
    thin = ["--server", server.address, "--max-fps=2.5", "--max-bitrate=400"]
    lines = json_lines(signsight("detect", video, *thin, "--jsonl=-").stdout)
    assert [(line["frame"], line["time"]) for line in lines] == [(0, 0), (4, 0.4), (8, 0.8)]
    assert {line["detections"][0]["label"] for line in lines} == {"stop"}


def test_demo(tmp_path):
    done = signsight("demo", cwd=tmp_path)
    assert "drawn, not filmed" in done.stderr and done.stdout == ""
    (readme,) = blocks("README.md", "console")
    shown, printed = (re.findall(r"drawn drive: \w+", text) for text in (readme, done.stderr))
    assert shown and shown == printed[: len(shown)]
    events = json_lines((tmp_path / "signsight-demo-events.jsonl").read_text())
    assert len({event["label"] for event in events}) == len(events) == 8
    assert all(f"{event['label']} 1" in done.stderr for event in events)
    assert (tmp_path / "signsight-demo-signs.geojson").read_text().count('"Point"') == 8
    assert (tmp_path / "signsight-demo-report.html").read_text("utf-8").count("<figure id") == 8
    assert "signsight-demo-inventory.gpkg, passing 8 signs: 8 new" in done.stderr
    for frame in read_video(tmp_path / "signsight-demo.mp4"):
        if frame.number == STOP:
            marked = np.abs(frame.pixels().astype(int) - drawn(STOP).pixels).max(axis=2) > 90
    assert frame.number == FRAMES - 1
    assert marked[:500].sum() > 1000  # boxes
    assert marked[600:, :100].sum() > 1000  # the limit in force


def test_help_imports_nothing_heavy():
    script = "import sys, signsight.main; print({'numpy', 'grpc', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_stop_sign_in_real_video(real_data, server):
    clip = real_data("clips") / "germany_stop.mp4"
    lines = json_lines(signsight("detect", clip, "--server", server.address, "--jsonl=-").stdout)
    stops = {line["frame"] for line in lines for d in line["detections"] if d["label"] == "stop"}
    assert len(lines) == 250
    assert len(stops & set(range(10, 53))) >= 39 and max(stops) <= 55
