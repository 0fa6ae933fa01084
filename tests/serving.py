"""For tests that start servers and other programs, and speak to them on loopback."""

import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest
from prometheus_client.parser import text_string_to_metric_families

from signsight_proto import CHANNEL_OPTIONS
from signsight_proto.v1 import detection_pb2 as pb
from signsight_proto.v1.detection_pb2_grpc import DetectionServiceStub
from tests.helpers import STOP, drawn, encoded

JPEG = encoded(drawn(STOP).pixels)
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def messages(frames, **settings):
    yield pb.DetectStreamRequest(settings=pb.StreamSettings(**settings))
    yield from (pb.DetectStreamRequest(frame=frame) for frame in frames)


def timed(count, picture=JPEG):
    return (pb.Frame(picture=picture, time_us=1000 * number) for number in range(count))


def labels(result):
    return [detection.label for detection in result.detections]


def refusal(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return caught.value.code(), caught.value.details()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not on PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def program(*command, port=None, **options):
    """Runs for the length of the block, which begins once it listens on `port`."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            eventually(lambda: not port or is_listening(port) or process.poll() is not None)
            assert process.poll() is None
            yield process
        finally:
            process.kill()


@contextmanager
def memory_cap(server, spare_mib):
    """Inside the block, the server can take only so much more than it has."""
    if sys.platform != "linux":
        pytest.skip("it caps memory as Linux does")
    import resource

    pid = server.process.pid
    now = int(Path(f"/proc/{pid}/statm").read_text().split()[5]) * resource.getpagesize()
    usual = resource.prlimit(pid, resource.RLIMIT_DATA)
    resource.prlimit(pid, resource.RLIMIT_DATA, (now + spare_mib * 2**20, usual[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_DATA, usual)


@contextmanager
def stub_at(address, *, own=False):
    """With `own`, it shares no connection with other stubs."""
    options = [*CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", int(own))]
    with grpc.insecure_channel(address, options) as channel:
        yield DetectionServiceStub(channel)


def metrics_port(server):
    return int(re.search(r"(\d+)/metrics", "".join(server.log))[1])


def scrape(port, name, /, host="127.0.0.1", **labels):
    page = DIRECT.open(f"http://{host}:{port}/metrics").read().decode()
    (value,) = (
        sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )
    return value


def certify(folder, name, signer=None):
    """Writes `name`.pem and `name`.pem.key, for 127.0.0.1. With no `signer` it is an authority."""
    cert, key = folder / f"{name}.pem", folder / f"{name}.pem.key"
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-days", "2"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", f"/CN={name}", "-out", cert, "-keyout", key]
    if signer:
        command += ["-CA", signer[0], "-CAkey", signer[1], "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key
