import http.client
import json
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest

from signsight import Client, ServerError, watch_frames
from signsight_core.errors import SignSightError
from signsight_server.http import listener, upload
from signsight_server.server import private_server
from tests.helpers import YIELD_OVER_30, drawn, encoded, json_lines
from tests.serving import JPEG, certify, eventually, free_port, needs, scrape

POST = b"POST /v1/detect HTTP/1.1\r\nHost: localhost\r\n"
FORM = {"Content-Type": "multipart/form-data; boundary=b"}


@contextmanager
def serving(detector, **settings):
    port, metrics = free_port(), free_port()
    with private_server(detector, http_port=port, metrics_port=metrics, **settings) as address:
        yield SimpleNamespace(port=port, metrics=metrics, address=address)


@pytest.fixture(scope="module")
def web(detector):
    with serving(detector, http_names=("Depot.example",)) as running:
        yield running


def ask(web, body=JPEG, path="/v1/detect", method="POST", tls=None, **headers):
    link = http.client.HTTPConnection("127.0.0.1", web.port, timeout=30)
    if tls:
        link = http.client.HTTPSConnection("127.0.0.1", web.port, timeout=30, context=tls)
    with closing(link):
        link.request(method, path, body, headers)
        reply = link.getresponse()
        return reply.status, json.load(reply)


def begin(web, data):
    connection = socket.create_connection(("127.0.0.1", web.port), timeout=30)
    connection.sendall(data)
    return connection


def form(*parts):
    head = b"--b\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n"
    return b"".join(head % part for part in parts) + b"--b--\r\n"


def claimed(web):
    return scrape(web.metrics, "signsight_memory_claimed_bytes")


@needs("curl")
def test_curl_gets_what_jsonl_holds(web, tmp_path):
    def curl(*options, query=""):
        command = ["curl", "-fsS", "--noproxy", "*", "--expect100-timeout", "600", *options]
        url = f"localhost:{web.port}/v1/detect{query}"
        return json.loads(subprocess.check_output([*command, url], timeout=30))

    photo = tmp_path / "photo.bmp"  # so large that curl asks before it sends
    photo.write_bytes(encoded(drawn(YIELD_OVER_30).pixels, "BMP"))
    list(watch_frames(photo, server=web.address, jsonl=tmp_path / "lines"))
    (line,) = json_lines((tmp_path / "lines").read_text())
    expected = {name: line[name] for name in ("width", "height", "detections", "truncated")}
    assert {found["label"] for found in line["detections"]} >= {"yield", "speed_limit_30"}
    assert curl("--data-binary", f"@{photo}") == expected
    assert curl("--data-binary", f"@{photo}", "-H", "Transfer-Encoding: chunked") == expected
    assert curl("-F", "note=hello", "-F", f"anything=@{photo}") == expected
    for narrowed in (
        curl("-F", f"image=@{photo}", "-F", "signs=yield,children"),
        curl("--data-binary", f"@{photo}", query="?signs=yield&min_score=0.3"),
    ):
        assert [found["label"] for found in narrowed["detections"]] == ["yield"]
    eventually(lambda: claimed(web) == 0)


FILE = b'name="a"; filename="a.jpg"', JPEG


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"body": b""}, 400, "send a picture"),
        ({"body": b"junk"}, 400, "picture"),
        ({"body": JPEG[:2000]}, 400, "JPEG"),
        ({"body": b"P6 30000 30000 255\n"}, 413, "too large"),
        ({"path": "/v1/detect?min_score=nan"}, 400, "min_score"),
        ({"path": "/v1/detect?min_score=high"}, 400, "min_score"),
        ({"path": "/v1/detect?signs=%ff"}, 400, "no sign named"),
        ({"path": "/v1/detect?sings=all"}, 400, "only options"),
        ({"path": "/v2/detect"}, 404, "/v1/detect"),
        ({"method": "GET"}, 405, "POST"),
        ({"Content-Encoding": "gzip"}, 415, "Content-Encoding"),
        ({"body": form(FILE, FILE), **FORM}, 400, "one picture"),
        ({"body": form((b'name="a"', b"text")), **FORM}, 400, "send a picture"),
        ({"body": form(*[(b'name="a"', b"")] * 17), **FORM}, 400, "16 fields"),
        ({"body": form(FILE)[:-20], **FORM}, 400, "malformed"),
        ({"body": b"junk", **FORM}, 400, "malformed"),
        ({"Content-Type": "multipart/form-data"}, 400, "malformed"),
        ({"Host": "rebound.example:8080"}, 403, "--http-name"),
        ({"Host": "127.0.0.1.rebound.example", "method": "GET", "path": "/"}, 403, "--http-name"),
        ({"Origin": "https://other.example"}, 403, "other sites"),
        ({"Origin": "null"}, 403, "other sites"),
        ({"Sec-Fetch-Site": "same-site", "method": "GET", "path": "/v1/cameras"}, 403, "other"),
    ],
)
def test_a_bad_request_is_told_why(web, request_, status, cause):
    answered, answer = ask(web, **request_)
    assert answered == status and cause in answer["error"]


def test_a_files_name_may_be_any_bytes(web):
    assert ask(web, form((b'name="a"; filename="stra\xdfe.jpg"', JPEG)), **FORM)[0] == 200


@pytest.mark.parametrize("host", ["localhost:1", "[::1]:1", "192.0.2.1", "depot.EXAMPLE:80"])
def test_its_own_page_is_served_under_its_own_names(web, host):
    assert ask(web, Host=host, Origin=f"http://{host}")[0] == 200


def test_too_large_a_body_is_refused_before_it_is_sent(web):
    for extra in (b"", b"Expect: 100-continue\r\n"):
        with begin(web, POST + extra + b"Content-Length: 200000000\r\n\r\n") as connection:
            assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_of_no_stated_length_is_held_to_the_limit_too(detector, monkeypatch):
    monkeypatch.setattr("signsight_server.budget.MAX_MESSAGE_BYTES", 2**20)
    with serving(detector) as web:
        status, answer = ask(web, iter([bytes(2**18)] * 5))
        assert status == 413 and "1 MiB" in answer["error"] and claimed(web) == 0


def test_uploads_share_grpcs_limit_and_budget_until_they_hang_up(detector):
    with serving(detector, max_streams=1) as web, Client(web.address, reconnect=0) as client:
        with begin(web, POST + b"Content-Length: 9000000\r\n\r\n" + bytes(8_000_000)):
            eventually(lambda: claimed(web) > 8_000_000)
            assert ask(web)[0] == 503
            with pytest.raises(ServerError, match="too many pictures"):
                client.detect(JPEG)
        eventually(lambda: claimed(web) == 0)
        assert ask(web)[0] == 200
        assert scrape(web.metrics, "signsight_frames_total", outcome="answered") == 1


def test_slow_and_silent_clients_are_dropped(detector, monkeypatch):
    monkeypatch.setattr(listener, "HEADER_SECONDS", 0.3)
    monkeypatch.setattr(upload, "STALL_SECONDS", 0.3)
    with serving(detector) as web:
        for opening, ending in (
            (b"", b""),
            (POST + b"Header: ", b""),
            (POST + b"Content-Length: 9000000\r\n\r\n" + bytes(1_000_000), b"HTTP/1.1 408"),
        ):
            with begin(web, opening) as connection:
                connection.settimeout(0.05)
                eventually(lambda: trickle(connection) == ending)  # noqa: B023


def trickle(connection):
    try:
        return connection.recv(12)
    except TimeoutError:
        connection.sendall(b"A")
    except ConnectionResetError:
        return b""
    return None


def test_idle_connections_shut_nobody_out(detector, monkeypatch):
    monkeypatch.setattr(listener, "HEADER_SECONDS", 600)
    monkeypatch.setattr(listener, "_SPARE_CONNECTIONS", 2)
    with serving(detector, max_streams=2) as web, ExitStack() as stack:
        head = POST + b"Content-Length: %d\r\n\r\n" % len(JPEG)
        uploading = stack.enter_context(begin(web, head))
        eventually(lambda: claimed(web))
        idle = [stack.enter_context(begin(web, b"GET")) for _ in range(8)]
        time.sleep(0.1)
        assert ask(web)[0] == 200 and trickle(idle[0]) == b""
        uploading.sendall(JPEG)
        assert uploading.recv(12) == b"HTTP/1.1 200"


@needs("openssl")
def test_tokens_and_mutual_tls_are_grpcs(detector, tmp_path):
    ours, theirs = certify(tmp_path, "ours"), certify(tmp_path, "theirs")
    cert, key = certify(tmp_path, "server", ours)

    def tls(identity=None):
        context = ssl.create_default_context(cafile=ours[0])
        if identity:
            context.load_cert_chain(*identity)
        return context

    van, token = tls(certify(tmp_path, "van", ours)), {"Authorization": "Bearer s3cret"}
    guards = {"tls_cert": cert, "tls_key": key, "tls_client_ca": ours[0], "tokens": ("s3cret",)}
    with serving(detector, **guards) as web:
        assert ask(web, tls=van, Host="any.example", **token)[0] == 200
        assert ask(web, tls=van)[0] == ask(web, tls=van, Authorization="Bearer s3crét")[0] == 401
        assert ask(web, None, "/v1/cameras", "GET", van)[0] == 401
        assert scrape(web.metrics, "signsight_refused_calls_total", reason="token") == 3
        for stranger in (None, tls(), tls(certify(tmp_path, "stranger", theirs))):
            with pytest.raises(OSError):
                ask(web, tls=stranger, **token)


def test_a_port_that_is_taken_is_named(detector, web):
    with (
        pytest.raises(SignSightError, match="another --http-port"),
        private_server(detector, http_port=web.port),
    ):
        pass
