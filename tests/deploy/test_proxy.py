"""Three replicas behind a real HAProxy, with the settings that Kubernetes gives it."""

import signal
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count
from socketserver import BaseRequestHandler, UDPServer

import pytest

from signsight import Client, Frame, read_video
from signsight_bench.server_process import SERVE, server_process
from signsight_client.connection.link import Tls
from tests.helpers import ROOT
from tests.serving import certify, eventually, free_port, needs, program, scrape
from tests.videos import encode, sliding

pytestmark = needs("haproxy", "openssl")
SETTINGS = (ROOT / "deploy/kubernetes/base/haproxy.cfg").read_text()
TOKEN = "s3cret-word"
CAMERAS, LAP = 3, 24


class ClusterDns(BaseRequestHandler):
    """Answers as a headless service does: with the address of each replica that is listed."""

    def handle(self):
        query, connection = self.request
        question = query[12 : query.index(b"\0", 12) + 5]
        is_ours = question.startswith(b"\x12signsight-replicas\x05fleet\x03svc")
        hosts = [*self.server.hosts] if is_ours and question.endswith(b"\0\1\0\1") else []
        header = query[:2] + struct.pack(">5H", 0x8180, 1, len(hosts), 0, 0)
        record = struct.pack(">3HIH", 0xC00C, 1, 1, 1, 4)
        answers = b"".join(record + socket.inet_aton(host) for host in hosts)
        connection.sendto(header + question + answers, self.client_address)


@pytest.fixture
def dns():
    with UDPServer(("127.0.0.1", 0), ClusterDns) as server:
        server.hosts = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_nothing_is_lost_as_replicas_join_die_and_hang(dns, tmp_path, monkeypatch):
    monkeypatch.setenv("NAMESPACE", "fleet")
    monkeypatch.setenv("SIGNSIGHT_TOKEN", TOKEN)
    authority, port, over = certify(tmp_path, "authority"), free_port(), threading.Event()
    certify(tmp_path, "server", authority)
    video = list(read_video(encode(tmp_path / "a.mp4", sliding(LAP)), packets=True))
    grpc, http, settings = free_port(), free_port(), SETTINGS
    for there, here in {
        "bind :8443 ssl crt /tls": f"bind 127.0.0.1:{port} ssl crt .",
        "parse-resolv-conf": f"nameserver ours 127.0.0.1:{dns.server_address[1]}",
        ":50051": f":{grpc}",
        "port 9464": f"port {http}",
        "maxconn 20000": "maxconn 100",
        "timeout check 3s": "timeout check 1s",
    }.items():
        assert there in settings
        settings = settings.replace(there, here)
    (tmp_path / "haproxy.cfg").write_text(settings)
    sent, answered = [0] * CAMERAS, [[] for _ in range(CAMERAS)]

    def frames(camera):
        for lap in count():
            for frame in video:
                over.wait(0.05)
                sent[camera] += 1
                yield Frame(frame.picture, lap + frame.time, number=lap * LAP + frame.number)
            if over.is_set():
                return

    def stream(camera):
        with Client(f"127.0.0.1:{port}", timeout=30, token=TOKEN, tls=Tls(authority[0])) as client:
            for result in client.stream(frames(camera)):
                answered[camera].append(result)

    def replica(host):
        options = [f"--host={host}", f"--port={grpc}", f"--metrics-port={http}", "--workers=1"]
        command = [*SERVE, *options, "--device=cpu", "--stream-seconds=2"]
        server = stack.enter_context(server_process(command))
        dns.hosts.append(host)
        return server

    def wait_until_at_work(server):
        read = partial(scrape, http, host=server.address.partition(":")[0])
        before = read("signsight_frames_total", outcome="answered")

        def is_at_work():
            assert not any(run.done() and run.result() for run in runs)  # raises a stream's error
            examined = read("signsight_frames_total", outcome="answered") - before
            return examined > 5 and read("signsight_streams")

        eventually(is_at_work)

    with ExitStack() as stack:
        first, second = replica("127.0.0.2"), replica("127.0.0.3")
        stack.enter_context(program("haproxy", "-f", "haproxy.cfg", port=port, cwd=tmp_path))
        threads = stack.enter_context(ThreadPoolExecutor(CAMERAS))
        stack.callback(over.set)
        runs = [threads.submit(stream, camera) for camera in range(CAMERAS)]
        wait_until_at_work(first)
        wait_until_at_work(third := replica("127.0.0.4"))  # which only a stream that moves reaches
        wait_until_at_work(first)
        first.process.kill()
        wait_until_at_work(second)
        stack.callback(second.process.kill)
        second.process.send_signal(signal.SIGSTOP)
        wait_until_at_work(third)
        over.set()
        for run in runs:
            run.result(60)
    for total, results in zip(sent, answered, strict=True):
        assert [result.frame.number for result in results] == list(range(total))
        # The sign slides, so a frame that was answered with another's picture would show.
        lefts = [result.detections[0].box[0] for result in results]
        assert lefts == pytest.approx(lefts[:LAP] * (total // LAP), abs=0.01)
