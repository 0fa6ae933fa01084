import os
import re
import shutil
import socket
import subprocess
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

from signsight import Detection, read_video
from signsight_client.outputs.drawing import draw_detections
from signsight_core.media.resampling import resize
from signsight_core.media.video_writer import VideoWriter
from tests.helpers import STOP, drawn, write_video
from tests.videos import problems

SCENE = drawn(STOP, 640, 360).pixels
UNEVEN_MS = [0, 33, 67, 300, 333, 900, 1500]


def distance(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("name", "stored", "options"),
    [
        ("12:30 drive.mp4", SCENE, {"bf": "3"}),
        ("turned.mp4", np.rot90(SCENE, -1), {"rotation": 90}),
        ("upside down.mov", np.rot90(SCENE, 2), {"rotation": 180}),
        ("wide pixels.mp4", resize(SCENE, 480, 360), {"aspect": Fraction(4, 3)}),
        ("late.ts", SCENE, {"times_ms": range(3_600_000, 3_600_500, 100)}),
        ("late.mkv", SCENE, {"times_ms": range(3_600_000, 3_600_500, 100)}),
    ],
    ids=range(6),
)
def test_frames_are_upright_and_timed_from_the_first(tmp_path, name, stored, options):
    frames = list(read_video(write_video(tmp_path / name, [stored] * 5, **options)))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert [frame.number for frame in frames] == [0, 1, 2, 3, 4]
    assert distance(frames[-1].picture, SCENE) < 3


def test_time_keeps_rising_across_joined_clips(tmp_path):
    clip = write_video(tmp_path / "clip.ts", [SCENE] * 4, bf="0").read_bytes()
    (tmp_path / "joined.ts").write_bytes(clip * 2)
    frames = list(read_video(tmp_path / "joined.ts"))
    assert problems(frames) == []
    assert [frame.time for frame in frames] == pytest.approx([n / 10 for n in range(8)])


def test_a_cut_off_file_gives_its_frames_and_then_says_so(tmp_path):
    path = write_video(tmp_path / "cut.mkv", [SCENE] * 20, g="1")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    *good, last = read_video(path)
    assert len(good) >= 8 and problems(good) == []
    assert "truncated" in str(last.picture)


def test_reading_goes_on_past_damage(tmp_path):
    path = write_video(tmp_path / "holed.ts", [SCENE] * 40, g="1")
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 80_000] = bytes(80_000)
    path.write_bytes(data)
    frames = list(read_video(path))
    assert any("damaged" in problem for problem in problems(frames))
    assert frames[-1].time == pytest.approx(3.9) and problems(frames[-5:]) == []


def test_a_playlist_in_disguise_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        path = tmp_path / "drive.m3u8"
        path.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        assert "not a readable video" in problems(read_video(path))[0]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.fixture
def written(tmp_path):
    path = tmp_path / "out.mp4"
    with closing(VideoWriter(path)) as writer:
        for ms in UNEVEN_MS[:-1]:
            writer.write(SCENE[:-1, :-1], ms / 1000)
        writer.write(resize(SCENE, 320, 180), UNEVEN_MS[-1] / 1000)
    return path


def test_a_written_video_keeps_its_timing_and_colours(written):
    frames = list(read_video(written))
    assert [round(frame.time * 1000) for frame in frames] == UNEVEN_MS
    assert distance(frames[0].picture[:-1, :-1], SCENE[:-1, :-1]) < 3
    assert distance(frames[-1].picture, SCENE) < 5
    with av.open(str(written)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


def test_a_video_that_was_never_closed_still_plays(tmp_path):
    with closing(VideoWriter(tmp_path / "out.mp4")) as writer:
        for number in range(100):
            writer.write(SCENE[:90, :160], number / 10)
        after_a_crash = shutil.copy(tmp_path / "out.mp4", tmp_path / "crashed.mp4")
    frames = list(read_video(after_a_crash))
    assert len(frames) >= 30 and problems(frames) == []


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_written_video_plays_in_a_browser(written, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("""<video src="out.mp4" muted autoplay onerror="report('error')"
        onended="report(`ended ${videoWidth}x${videoHeight} ${currentTime}`)"></video>
        <script>const report = text => console.log(`VERDICT ${text}`)</script>""")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --enable-logging=stderr"
    flags += " --remote-debugging-port=0"  # keeps it open while the video plays
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    command = ["chromium", *flags.split(), offline, f"--user-data-dir={tmp_path}", page.as_uri()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as browser:
        try:
            verdict = next(line for line in browser.stderr if "VERDICT" in line)
        finally:
            browser.terminate()
    ended = re.search(r"VERDICT ended 640x360 ([\d.]+)", verdict)
    assert ended and 1.5 < float(ended[1]) < 2.2, verdict


def test_drawing_leaves_stacked_signs_visible():
    boxes = [(600, 0, 640, 40), (600, 46, 640, 86)]
    marked = draw_detections(SCENE, [Detection("speed_limit_50", 0.9, box) for box in boxes])
    changed = (marked != SCENE).any(axis=2)
    assert changed[:140, 400:].mean() > 0.1
    for x1, y1, x2, y2 in boxes:
        assert not changed[y1 + 3 : y2 - 3, x1 + 3 : x2 - 3].any()
