"""`serve` with --send, --http-port and tokens that change."""

import json
import queue
import re
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import Request

import grpc

from signsight_bench.server_process import SERVE, server_process
from signsight_drives.delivery.destination import Destination
from signsight_models.manifest import DEFAULT_MODEL
from signsight_proto.v1 import detection_pb2 as pb
from signsight_server.server import private_server
from tests.delivery.receivers import Depot
from tests.serving import DIRECT, eventually, metrics_port, refusal, scrape, stub_at, timed


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def opening(camera):
    return pb.WatchCameraRequest(settings=pb.CameraSettings(camera=camera))


def pass_a_sign(address, camera):
    """Returns its id."""
    requests = [opening(camera)]
    for number, frame in enumerate(timed(4)):
        frame.time_us = number * 100_000
        requests.append(pb.WatchCameraRequest(frame=frame))
    with stub_at(address) as stub:
        events = [
            e for r in stub.WatchCamera(iter(requests), metadata=bearer("old")) for e in r.events
        ]
    (passed,) = (event.id for event in events if event.state == pb.SIGN_STATE_PASSED)
    return passed


def test_two_processes_share_a_spool_a_port_and_a_change_of_tokens(detector, tmp_path):
    (tokens := tmp_path / "tokens").write_text("old\nkept\n")
    (model := tmp_path / "model").symlink_to(DEFAULT_MODEL)
    options = ["--device=cpu", "--processes=2", "--drain-seconds=0.1", "--http-port=0"]
    options += [f"--token-file={tokens}", f"--spool={tmp_path}", f"--model={model}"]

    def cameras(token):
        try:
            reply = DIRECT.open(Request(url + "v1/cameras", headers=dict(bearer(token))))
        except HTTPError as error:
            return error.code
        return [camera["name"] for camera in json.load(reply)["cameras"]]

    with Depot() as depot:
        send = Destination.of({"send": depot.url, "spool": tmp_path})
        with private_server(detector, send=send) as address:
            ids = [pass_a_sign(address, "before the restart")]
        with server_process([*SERVE, *options, f"--send={depot.url}"]) as server:
            url, port = re.search(r"HTTP at (\S+)", "".join(server.log))[1], metrics_port(server)
            vans = [f"van-{number}" for number in range(4)]
            ids += [pass_a_sign(server.address, van) for van in vans]
            eventually(lambda: scrape(port, "signsight_spool_events", state="waiting") == 5)
            depot.open()
            eventually(lambda: scrape(port, "signsight_events_total", outcome="delivered") == 5)
            assert depot.ids == ids and [event["camera"] for event in depot.events[1:]] == vans
            assert all(cameras("old") == vans for _ in range(12))

            with stub_at(server.address) as stub:
                inputs, streams = {"old": queue.Queue(), "kept": queue.Queue()}, {}
                for token, requests in inputs.items():
                    requests.put(opening(token))
                    call = stub.WatchCamera(iter(requests.get, None), metadata=bearer(token))
                    call.initial_metadata()
                    streams[token] = call
                tokens.write_text("kept\nnew\n")
                model.unlink()  # the tokens change whatever becomes of the model
                server.process.send_signal(signal.SIGHUP)
                assert refusal(lambda: next(streams["old"]))[0] == grpc.StatusCode.UNAUTHENTICATED
                eventually(lambda: "The old model stays" in "".join(server.log))
                for requests in inputs.values():
                    requests.put(None)
                assert list(streams["kept"])
            assert all(cameras("old") == 401 and cameras("new") != 401 for _ in range(12))

            tokens.write_text("")
            server.process.send_signal(signal.SIGHUP)
            eventually(lambda: "The old tokens stay" in "".join(server.log))
            assert cameras("") == 401 and cameras("new") != 401
    assert server.process.returncode == 0 and "Traceback" not in "".join(server.log)


def test_a_plain_server_loads_none_of_their_libraries():
    program = "import sys, signsight.main, signsight_server.launch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "grpc" in loaded
    assert not {"aiohttp", "filelock", "multipart", "paho", "platformdirs"} & set(loaded)
