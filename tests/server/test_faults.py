"""Servers that go away, break or change their model, and the streams that outlive them."""

import asyncio
import atexit
import gc
import json
import shutil
import signal
import subprocess
import sys
import threading
import weakref
from contextlib import ExitStack
from itertools import repeat

import pytest

from signsight import Client, Frame, ServerError, read_video
from signsight_bench.server_process import SERVE, server_process
from signsight_client.connection.pending import PendingFrames
from signsight_models.manifest import DEFAULT_MODEL
from signsight_server import workers
from signsight_server.server import private_server
from tests.helpers import json_lines
from tests.serving import JPEG, eventually, free_port, metrics_port, scrape
from tests.videos import answers, encode, sliding


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, groups = tmp_path_factory.mktemp("video"), {"x264-params": "open-gop=1:scenecut=0"}
    h264 = encode(folder / "a.mp4", sliding(80), **groups)
    h265 = encode(folder / "b.mp4", sliding(80), "libx265")
    pictures = [Frame(JPEG, number=number) for number in range(20)]
    return [*read_video(h264, packets=True), *pictures, *read_video(h265, packets=True)]


@pytest.fixture(scope="module")
def expected(server, inputs):
    with Client(server.address) as client:
        return answers(client.stream(inputs))


def test_each_frame_is_answered_once_though_servers_vanish(detector, inputs, expected):
    port, results = free_port(), []
    with ExitStack() as running, Client(f"127.0.0.1:{port}", in_flight=2) as client:
        running.enter_context(private_server(detector, port=port))
        for result in client.stream(inputs):
            results.append(result)
            if len(results) % 23 == 0:
                running.close()
                running.enter_context(private_server(detector, port=port))
    assert answers(results) == expected


def test_long_streams_move_on_and_lose_nothing_in_asyncio(detector, inputs, expected, monkeypatch):
    calls, begin = [], PendingFrames.begin
    monkeypatch.setattr(PendingFrames, "begin", lambda self: calls.append(0) or begin(self))

    async def run(address):
        async def camera():
            for frame in inputs:
                await asyncio.sleep(0.008)
                yield frame

        async with Client(address) as client:
            return [result async for result in client.stream_async(camera())]

    with private_server(detector, stream_seconds=0.3) as address:
        assert answers(asyncio.run(run(address))) == expected
    assert len(calls) >= 3


def test_a_sign_in_view_when_the_server_is_killed_is_one_event(detector, tmp_path):
    port, states = free_port(), []
    frames = read_video(encode(tmp_path / "a.mp4", sliding(40)), packets=True)

    def camera():
        for frame in frames:
            if frame.number == 30:
                assert killed.wait(60)
            yield frame

    killed = threading.Event()
    with ExitStack() as running:
        first = running.enter_context(server_process([*SERVE, "--device=cpu", f"--port={port}"]))
        for event in running.enter_context(Client(first.address)).events(camera()):
            states.append((event.state, event.label, event.id))
            if not killed.is_set():
                first.process.kill()
                first.process.wait()
                killed.set()
                running.enter_context(private_server(detector, port=port))
    assert states == [("confirmed", "stop", event.id), ("passed", "stop", event.id)]
    assert event.first_time == 0 and event.last_time == pytest.approx(39 / 25)


def test_a_bad_frame_keeps_nothing_alive(detector, monkeypatch):
    """The collector of cycles may not run for hours, and a batch weighs megabytes."""
    batches, examine = [], detector.infer

    def remembered(sources, selections):
        batches.append(weakref.ref(selections := Batch(selections)))
        return examine(sources, selections)

    Batch = type("Batch", (list,), {})
    monkeypatch.setattr(detector, "infer", remembered)
    gc.disable()
    try:
        with private_server(detector) as address, Client(address, in_flight=1) as client:
            assert all(result.error for result in client.stream([b"junk", JPEG[:5000]]))
        assert [batch() for batch in batches] == [None, None]
    finally:
        gc.enable()


BROKEN_DEVICE = """
from signsight import Detector
from signsight.main import main
Detector.warm_up = lambda *_: None
Detector.infer = lambda *_: 1 / 0
main(["serve", "--port=0", "--metrics-port=0"])
"""


def test_a_server_whose_worker_dies_exits():
    with server_process([sys.executable, "-c", BROKEN_DEVICE]) as server:
        with Client(server.address, timeout=1) as client, pytest.raises(ServerError):
            client.detect(JPEG)
        assert server.process.wait(20) == 1
    assert "because a worker thread died" in server.log[-1]


def test_a_server_whose_worker_hangs_stops(detector, monkeypatch):
    monkeypatch.setattr(workers, "STUCK_SECONDS", 0.3)
    monkeypatch.setattr(detector, "infer", lambda *_: threading.Event().wait())
    with (
        private_server(detector) as address,
        Client(address, timeout=1) as client,
        pytest.raises(ServerError),
    ):
        client.detect(JPEG)


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="this system has no SIGHUP")
def test_reloading_and_draining_around_one_endless_stream(tmp_path):
    model = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    manifest, finder = model / "model.json", model / "finder.int8.onnx"
    options = ["--device=cpu", f"--model={model}", "--log-format=json", "--drain-seconds=0.2"]
    with server_process([*SERVE, *options]) as server:
        port = metrics_port(server)
        # With no reconnecting, so that a dropped stream would show.
        with Client(server.address.rstrip('"}'), in_flight=1, reconnect=0) as client:
            results = client.stream(repeat(JPEG))
            assert next(results).detections

            weights = finder.read_bytes()
            finder.write_bytes(weights[:1000])
            server.process.send_signal(signal.SIGHUP)
            eventually(lambda: next(results).detections and scrape(port, "signsight_reload_failed"))

            finder.write_bytes(weights)
            changes = {"name": "second", "default_signs": ["yield"]}
            manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))
            server.process.send_signal(signal.SIGHUP)
            eventually(lambda: next(results).detections == ())
            assert client.describe().name == "second"
            assert scrape(port, "signsight_model_info", name="second") == 1

            health = [sys.executable, "-m", "signsight", "health", f"--metrics-port={port}"]
            assert subprocess.run(health).returncode == 0
            server.process.terminate()
            with pytest.raises(ServerError, match="handing this stream on"):
                for result in results:
                    assert result.error is None
        assert server.process.wait(20) == 0
    log = json_lines("".join(server.log))
    assert [line["level"] for line in log if "old model stays" in line["message"]] == ["error"]


def test_exit_waits_for_a_private_server_after_a_second_ctrl_c(detector, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    at_exit, before = [], set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), private_server(detector):
        workers = [t for t in set(threading.enumerate()) - before if "worker" in t.name]
        monkeypatch.setattr(atexit, "register", lambda *call: at_exit.append(call))
        monkeypatch.setattr(threading.Thread, "join", interrupt)
    monkeypatch.undo()
    ((wait, seconds),) = at_exit
    assert wait(seconds) and workers and not any(worker.is_alive() for worker in workers)
