"""Several processes as one server. A GPU's run the same code as these on the CPU."""

import os
import shutil
import signal
from contextlib import ExitStack

import psutil
import pytest

from signsight import Client
from signsight_bench.server_process import SERVE, server_process
from signsight_models.manifest import DEFAULT_MODEL
from signsight_proto.v1 import detection_pb2 as pb
from tests.helpers import signsight
from tests.server.test_cameras import BLACK, frame, opening
from tests.serving import DIRECT, JPEG, eventually, is_listening, metrics_port, scrape, stub_at

TWO = [*SERVE, "--device=cpu", "--processes=2", "--drain-seconds=0.1"]


def serving(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if child.net_connections()]


def have_ended(children):
    return all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in children)


def test_one_port_one_page_and_one_reload(tmp_path):
    model = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    described = (model / "model.json").read_text()
    with server_process([*TWO, f"--model={model}"]) as server, ExitStack() as stack:
        port, children = metrics_port(server), serving(server)
        clients = [stack.enter_context(Client(server.address)) for _ in range(24)]
        assert all(client.detect(JPEG)[0].label == "stop" for client in clients)
        connected = [len(child.net_connections()) - 1 for child in children]
        assert len(connected) == 2 and sum(connected) == 24 and min(connected) > 0
        assert scrape(port, "signsight_frames_total", outcome="answered") == 24
        assert scrape(port, "signsight_stage_seconds_count", stage="total") == 24
        assert scrape(port, "signsight_model_info") == 1
        with ExitStack() as connections:
            stubs = [
                connections.enter_context(stub_at(server.address, own=True)) for _ in range(12)
            ]
            for number, stub in enumerate(stubs):  # each camera calls twice
                list(stub.WatchCamera(iter([opening(f"van {number % 6}"), frame(BLACK, 0)])))
            for stub in stubs:
                listed = stub.ListCameras(pb.ListCamerasRequest()).cameras
                assert [camera.name for camera in listed] == [f"van {n}" for n in range(6)]
        assert sum(scrape(port, "signsight_cameras", state=s) for s in ("ok", "silent")) == 6
        signsight("health", "--metrics-port", port)
        with pytest.raises(OSError, match="404"):
            DIRECT.open(f"http://127.0.0.1:{port}/other")

        taken = f"--port={server.address.rpartition(':')[2]}"
        second = signsight("serve", *TWO[4:], taken, status=1)
        assert "the port is in use" in second.stderr

        for text, failed, name in (
            ("{", 1, "signsight-default"),
            (described.replace("signsight-default", "next"), 0, "next"),
        ):
            (model / "model.json").write_text(text)
            server.process.send_signal(signal.SIGHUP)
            line = "The old model stays" if failed else "Now serving next"
            eventually(lambda line=line: line in "".join(server.log))
            assert scrape(port, "signsight_reload_failed") == failed
            assert {client.describe().name for client in clients} == {name}

        server.process.terminate()
        assert server.process.wait(30) == 0 and have_ended(children)
        assert "Traceback" not in "".join(server.log)


@pytest.mark.parametrize("lost", ["child", "supervisor"])
def test_when_one_process_is_lost_all_end(lost):
    with server_process(TWO) as server:
        children = serving(server)
        os.kill(children[1].pid if lost == "child" else server.process.pid, signal.SIGKILL)
        eventually(lambda: have_ended(children))
        assert server.process.wait(30) == (1 if lost == "child" else -signal.SIGKILL)
        assert not is_listening(int(server.address.rpartition(":")[2]))
    assert lost == "supervisor" or f"process {children[1].pid} ended" in "".join(server.log)


def test_a_model_that_cannot_load_is_named_once(tmp_path):
    done = signsight("serve", *TWO[4:], f"--model={tmp_path}", status=1)
    assert done.stderr.count("is not a model folder") == 1
