"""Cameras and URLs: a real RTSP server and a real web server, both on loopback."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signsight import read_video
from signsight_client.sources import addresses, live
from signsight_client.sources.inputs import find_sources
from signsight_client.sources.live import read_live
from signsight_core.errors import SettingError
from signsight_core.media.packets import Packet
from tests.helpers import json_lines, signsight
from tests.serving import eventually, free_port, needs, program
from tests.videos import encode, problems, sliding

PASSWORD = "hunter2"
MEDIAMTX = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
logLevel: error
authInternalUsers:
  - {{user: van, pass: {password}, permissions: [{{action: publish}}, {{action: read}}]}}
paths: {{front: }}
"""


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("video") / "a.mp4", sliding(24))


@contextmanager
def rtsp_camera(video, port):
    """Plays `video` round and round in real time. Yields its URL."""
    url, config = f"rtsp://van:{PASSWORD}@127.0.0.1:{port}/front", video.with_name("mediamtx.yml")
    config.write_text(MEDIAMTX.format(port=port, password=PASSWORD))
    done, began = threading.Event(), threading.Event()

    def publish():
        with av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as out, av.open(video) as source:
            stream, lap = out.add_stream_from_template(source.streams.video[0]), 0
            length = source.streams.video[0].duration
            while not done.is_set():
                source.seek(0)
                for packet in islice(source.demux(), 24):
                    packet.pts, packet.dts = packet.pts + lap * length, packet.dts + lap * length
                    packet.stream = stream
                    out.mux(packet)
                    began.set()
                    done.wait(0.04)
                lap += 1

    with program("mediamtx", config, port=port, cwd=video.parent):
        camera = threading.Thread(target=publish)
        camera.start()
        try:
            assert began.wait(20)
            yield url
        finally:
            done.set()
            camera.join()


@needs("mediamtx")
def test_an_rtsp_camera_that_restarts_until_ctrl_c(server, video, tmp_path):
    port, lines = free_port(), tmp_path / "lines.jsonl"
    outputs = ["--jsonl=lines.jsonl", "--events=events.jsonl", "--overlay=.", "--report=a.html"]

    def count():
        return lines.read_text().count("\n") if lines.exists() else 0

    with ExitStack() as stack:
        with rtsp_camera(video, port) as url:
            wrong = signsight(
                "detect", url.replace("van:", "van:x"), "--server", server.address, status=1
            )
            assert "401" in wrong.stderr and PASSWORD not in wrong.stderr
            command = [sys.executable, "-m", "signsight", "detect", url, "--server", server.address]
            detect = stack.enter_context(
                program(*command, *outputs, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
            )
            eventually(lambda: count() > 10)
        with rtsp_camera(video, port):
            before = count()
            eventually(lambda: count() > before + 40)
            detect.send_signal(signal.SIGINT)
            said = detect.communicate(timeout=20)[1]
    assert detect.returncode == 0 and "Traceback" not in said, said
    assert "is lost" in said and "is back" in said and PASSWORD not in said
    found = json_lines(lines.read_text())
    assert {line["source"] for line in found} == {f"rtsp://127.0.0.1:{port}/front"}
    assert all([d["label"] for d in line["detections"]] == ["stop"] for line in found)
    assert min(np.diff([[line["frame"], line["time"]] for line in found], axis=0).flat) > 0
    assert not any(
        PASSWORD.encode() in f.name.encode() + f.read_bytes() for f in tmp_path.iterdir()
    )
    (overlay,) = tmp_path.glob("*.mp4")
    frames = list(read_video(overlay))
    assert len(frames) == len(found) and problems(frames) == []


@needs("mediamtx")
def test_rtsp_stays_compressed_and_a_slow_reader_skips_to_a_key_frame(video, monkeypatch):
    monkeypatch.setattr(live, "_STALE_SECONDS", 0.3)
    with rtsp_camera(video, free_port()) as url:
        frames = read_live(url, packets=True)
        first = next(frames)
        time.sleep(1.5)
        later = next(frames)
        frames.close()
    assert isinstance(first.picture, Packet) and later.picture.is_key and later.number >= 24
    assert later.pixels().shape == (360, 640, 3)


def test_http_files_are_examined_whole_and_other_recordings_end(client, video):
    ts = encode(video.with_name("b.mkv"), sliding(10)).rename(video.with_name("stream"))
    quiet = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(quiet, directory=ts.parent)) as web:
        threading.Thread(target=web.serve_forever, args=(0.05,), daemon=True).start()
        site = f"http://127.0.0.1:{web.server_port}"
        encode(video.with_name("c.mkv"), sliding(10))
        for name, is_live in (("c.mkv", False), ("stream", True)):
            (source,) = find_sources([f"{site}/{name}?token={PASSWORD}"])
            results = list(client.stream(source.frames(packets=True)))
            assert source.is_live == is_live and PASSWORD not in repr(source)
            assert [(r.frame.source, len(r.detections)) for r in results] == [
                (f"{site}/{name}", 1)
            ] * 10
        assert "404" in problems(read_live(f"{site}/gone"))[0]
        web.shutdown()


def test_a_camera_gives_rgb_and_is_opened_again(video, monkeypatch):
    capture = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: capture(str(video) + "x" * index))
    (source,) = find_sources(["0"])
    again = next(frame for frame in source.frames() if frame.number >= 24)
    assert source.is_live and again.source == str(source.path) == "camera-0" and again.time > 0.2
    assert min(np.abs(again.pixels() - p.astype(int)).mean() for p in sliding(24)) < 4
    assert "no such camera" in problems(read_live(1))[0]


def test_a_live_source_must_be_the_only_input(video):
    with pytest.raises(SettingError, match=r"^rtsp://cam/a never ends"):
        find_sources([video, f"rtsp://van:{PASSWORD}@cam/a"])
    (source,) = find_sources([f"ftp://van:{PASSWORD}@cam/a"])
    assert "must start with" in source.problem and PASSWORD not in repr(source)


@given(
    st.text("a:/?#@%&=", max_size=5),
    st.text("a:/?#@%&=", max_size=5),
    st.sampled_from(["van:{}@cam/a", "cam/a?key={}", "cam/user=van_password={}_channel=1.sdp"]),
)
def test_no_password_survives_in_a_name(before, after, form):
    assert PASSWORD not in addresses.redact("rtsp://" + form.format(before + PASSWORD + after))
