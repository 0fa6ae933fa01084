import base64
import json
import subprocess

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from signsight import Client, ServerError
from signsight_client.connection.link import Link, Tls
from signsight_core.errors import SettingError
from signsight_server.security import check_exposure
from signsight_server.server import private_server
from signsight_server.settings import Settings
from tests.helpers import signsight, users_environment
from tests.serving import DIRECT, JPEG, certify, free_port, needs, scrape

TOKEN = "s3cret-word"


def finds_stop(address, **options):
    with Client(address, **{"timeout": 5} | options) as client:
        return [found.label for found in client.detect(JPEG)] == ["stop"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "127.example.org"])
def test_beyond_loopback_callers_must_prove_who_they_are(host, tmp_path):
    for unguarded in ({}, {"tls_cert": tmp_path, "tls_key": tmp_path}):
        with pytest.raises(SettingError, match="--allow-anyone"):
            check_exposure(Settings(host=host, **unguarded))
    for guard in ({"tokens": (TOKEN,)}, {"tls_client_ca": tmp_path}, {"allow_anyone": True}):
        check_exposure(Settings(host=host, **guard))


def test_a_token_leaves_this_machine_in_the_clear_only_if_asked():
    class Kind:
        secure_channel, insecure_channel = (lambda *_: "tls"), (lambda *_: "clear")

    assert Link("example.org:443", TOKEN, None).channel(Kind) == "tls"
    assert Link("example.org:443", TOKEN, False).channel(Kind) == "clear"
    assert Link("[::1]:443", TOKEN, None).channel(Kind) == "clear"


@needs("openssl")
def test_mutual_tls(detector, tmp_path):
    ours, theirs = certify(tmp_path, "ours"), certify(tmp_path, "theirs")
    cert, key = certify(tmp_path, "server", ours)
    van, stranger = certify(tmp_path, "van", ours), certify(tmp_path, "stranger", theirs)
    with private_server(detector, tls_cert=cert, tls_key=key, tls_client_ca=ours[0]) as address:
        assert finds_stop(address, tls=Tls(ours[0], *van))
        for tls in (None, Tls(ours[0]), Tls(ours[0], *stranger), Tls(theirs[0], *van)):
            with pytest.raises(ServerError, match="agree on TLS"):
                finds_stop(address, tls=tls, timeout=0.3)
    with (
        pytest.raises(SettingError, match="the certificate's own key"),
        private_server(detector, tls_cert=cert, tls_key=van[1]),
    ):
        pass


@needs("openssl")
def test_tokens_over_tls_from_the_command_line(detector, tmp_path):
    authority, port = certify(tmp_path, "authority"), free_port()
    cert, key = certify(tmp_path, "server", authority)
    (tmp_path / "a.jpg").write_bytes(JPEG)
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    guards = {"tls_cert": cert, "tls_key": key, "tokens": ("other", TOKEN), "metrics_port": port}
    with private_server(detector, **guards) as address:
        command = ["detect", "a.jpg", "--server", address, "--tls-ca", authority[0]]
        assert "stop" in signsight(*command, "--token-file=token", cwd=tmp_path).stdout
        wrong = users_environment() | {"SIGNSIGHT_TOKEN": TOKEN + "x"}
        refused = signsight(*command, cwd=tmp_path, env=wrong, status=1).stderr
        assert "the token is missing or wrong" in refused and TOKEN not in refused
        with pytest.raises(ServerError, match="token is missing"):
            finds_stop(address, tls=Tls(authority[0]))
        assert scrape(port, "signsight_refused_calls_total", reason="token") == 2
        assert TOKEN.encode() not in DIRECT.open(f"http://127.0.0.1:{port}/metrics").read()


@needs("grpcurl")
def test_grpcurl_needs_no_proto_file_but_needs_the_token(detector):
    def grpcurl(text, token=TOKEN):
        command = ["grpcurl", "-plaintext", "-H", f"authorization: Bearer {token}", "-d", "@"]
        return subprocess.run(
            [*command, address, method], capture_output=True, text=True, input=text
        )

    frame = json.dumps({"frame": {"picture": base64.b64encode(JPEG).decode()}})
    with private_server(detector, tokens=(TOKEN,), private=False) as address:
        method = "signsight.v1.DetectionService/Detect"
        assert json.loads(grpcurl(frame).stdout)["result"]["detections"][0]["label"] == "stop"
        assert "token is missing or wrong" in grpcurl(frame, token="nope").stderr
        method += "Stream"
        assert grpcurl('{"settings": {}}' + frame * 2).stdout.count('"stop"') == 2
        with grpc.insecure_channel(address) as channel:
            assert HealthStub(channel).Check(HealthCheckRequest()).status == 1
