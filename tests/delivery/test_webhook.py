import base64
import sqlite3
import stat
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from signsight.main import main
from signsight_client.outputs import delivery
from signsight_core.errors import SettingError
from signsight_drives.delivery.destination import Destination
from signsight_drives.delivery.spool import SpoolError
from signsight_server.server import private_server
from tests.delivery.receivers import Depot
from tests.helpers import json_lines
from tests.serving import JPEG, certify, eventually, needs

SECRET = "s3cret-wörd"


def events(*ids, **fields):
    return [{"id": name, **fields} for name in ids]


def test_events_outlast_an_outage_and_a_restart_in_their_order(start, logged):
    statuses = iter([204, 503, 302, 401, 429, 200])
    with Depot(lambda _: next(statuses, 204)) as depot, Depot().open() as elsewhere:
        depot.extra_headers = {"Location": elsewhere.url}
        first = start(depot.url)
        first.send(events(*"abc"))
        eventually(lambda: "Connection refused" in logged.text)
        assert first.close(0) == 3
        assert start(elsewhere.url).close(5) == 0  # another URL has another spool
        depot.open()
        second = start(depot.url)
        second.send(events("d"))
        assert second.close(30) == 0
    assert depot.ids == list("abcd") and elsewhere.requests == []
    assert depot.requests[0][1]["Content-Type"] == "application/json"


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refused_event_is_set_aside(start, status):
    with Depot(lambda event: status if event["id"] == "b" else 204).open() as depot:
        sender = start(depot.url)
        sender.send(events(*"abc"))
        assert sender.close(30) == 0
    assert depot.ids == ["a", "c"] and len(depot.requests) == 3
    assert sender.outcomes == {"delivered": 2, "set_aside": 1, "dropped": 0}
    with closing(sqlite3.connect(sender.spool.path)) as spool:
        ((refusal, line),) = spool.execute("SELECT refusal, line FROM events")
    assert str(status) in refusal and line == '{"id": "b"}'


@pytest.mark.parametrize("status", [403, 404, 500, 502, None])
def test_events_that_keep_failing_block_nothing_and_are_not_given_up(start, status):
    failing = {"a", "b"}
    with Depot(lambda event: status if event["id"] in failing else 204).open() as depot:
        sender = start(depot.url)
        sender.send(events(*"abc"))
        eventually(lambda: len(depot.requests) > 6)
        sender.send(events("d"))
        eventually(lambda: depot.ids == ["c", "d"])
        failing.clear()
        assert sender.close(30) == 0
    assert sorted(depot.ids) == list("abcd")


def test_retry_after_is_obeyed(start):
    times = []
    with Depot(lambda _: times.append(time.monotonic()) or (204 if times[1:] else 429)) as depot:
        depot.extra_headers = {"Retry-After": "1"}
        sender = start(depot.open().url)
        sender.send(events("a"))
        assert sender.close(30) == 0
    assert times[1] - times[0] >= 1


def test_of_two_senders_on_a_spool_one_delivers_and_the_other_takes_over(start):
    with Depot().open() as depot:
        first = start(depot.url)
        first.send(events(0))
        eventually(lambda: depot.ids)
        second = start(depot.url)
        for number in range(1, 20):
            (first, second)[number % 2].send(events(number))
        assert first.close(30) == 0
        second.send(events(20))
        assert second.close(30) == 0
    assert depot.ids == list(range(21)) and second.outcomes["delivered"] == 1


def test_a_full_spool_drops_what_was_set_aside_and_then_the_oldest(start, logged):
    crop = "x" * 100_000
    with Depot() as depot:
        sender = start(depot.url, spool_mib=1)
        sender.send(events("refused", crop=crop))
        sender.spool.set_aside(sender.spool.next(), "400")
        for number in range(15):
            sender.send(events(number, crop=crop))
        assert sender.spool.path.stat().st_size <= 2**20 and sender.spool.backlog() == (10, 0)
        sender.close(0)
        assert start(depot.open().url).close(30) == 0
    assert depot.ids == list(range(5, 15)) and sender.outcomes["dropped"] == 5
    assert logged.text.count("The spool is full") == 1


def test_a_damaged_spool_is_named_and_left_as_it_is(start, logged):
    with Depot() as depot:
        sender = start(depot.url)
        sender.spool.path.write_bytes(junk := b"junk" * 5000)
        sender.send(events("a"))
        assert sender.outcomes["dropped"] == 1 and "Events are lost" in logged.text
        with pytest.raises(SpoolError, match="not a database"):
            start(depot.url)
    assert sender.spool.path.read_bytes() == junk


@needs("openssl")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_credentials_reach_a_trusted_receiver_and_nothing_else(start, logged, tmp_path, encoding):
    authority = certify(tmp_path, "authority")
    (tmp_path / "secret").write_text(SECRET + "\r\n", encoding)
    statuses = iter([401, None, 400])
    with Depot(lambda _: next(statuses, 204), certify(tmp_path, "depot", authority)) as depot:
        url = depot.open().url.replace("//", "//van%407@") + "/s3cret path?key=s3cret%2Fquery"
        wary = start(url, send_secret_file=tmp_path / "secret")
        wary.send(events("a", "b"))
        eventually(lambda: "certificate is not trusted" in logged.text)
        assert wary.close(0) == 2 and depot.requests == []
        assert start(url, send_secret_file=tmp_path / "secret", send_ca=authority[0]).close(30) == 0
    path, headers = depot.requests[-1]
    assert path == "/signs/s3cret%20path?key=s3cret%2Fquery"
    assert (
        headers["Authorization"] == f"Basic {base64.b64encode(f'van@7:{SECRET}'.encode()).decode()}"
    )
    assert "s3cret" not in logged.text + repr(wary.destination)
    for file in (tmp_path / "spool").iterdir():
        assert b"s3cret" not in bytes(file) + file.read_bytes()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://van:s3cret@depot.example/", "no password"),
        ("https://van:s3cret/x@depot.example/", "takes http"),
        ("depot.example/s3cret", "takes http"),
        ("ftp://depot.example:21/s3cret", "takes http"),
        ("http:///s3cret", "takes http"),
        ("http://[s3cret/", "takes http"),
        ("http://a..b/s3cret", "takes http"),
        ("mqtt://depot.example/s3cret/#", "topic"),
        ("mqtt://depot.example/+/s3cret", "topic"),
        ("mqtt://depot.example/a?password=s3cret", "topic"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url, cause):
    with pytest.raises(SettingError, match=cause) as caught:
        Destination.of({"send": url})
    assert "s3cret" not in str(caught.value)


def test_detect_sends_what_it_writes_and_send_delivers_the_rest(
    detector, tmp_path, monkeypatch, logged
):
    def run(*arguments, status):
        done = CliRunner().invoke(main, [*map(str, arguments), f"--spool={tmp_path / 'spool'}"])
        assert done.exit_code == status, done.output
        return done

    monkeypatch.setattr("signsight.logs.to_stderr", lambda: None)
    monkeypatch.setenv("SIGNSIGHT_SEND_SECRET", "s3cret")
    (photo := tmp_path / "a.jpg").write_bytes(JPEG)
    statuses = iter([422])
    with Depot(lambda _: next(statuses, 204)) as depot, private_server(detector) as address:
        detect = "detect", photo, "--server", address, "--send", depot.url
        with monkeypatch.context() as patch:
            patch.setattr(delivery, "WAIT_SECONDS", 0.1)
            written = json_lines(run(*detect, "--events=-", status=1).stdout)
        assert "1 event not yet delivered" in logged.text
        monkeypatch.setenv("SIGNSIGHT_SEND", depot.open().url)
        assert "0 events; 1 set aside" in run("send", status=1).stdout
        assert "Delivered 1 event;" in run("send", "--retry-refused", status=0).stdout
        run(*detect, status=0)
    assert depot.events == written * 2 and written[0]["label"] == "stop" and written[0]["crop"]
    assert depot.requests[0][1]["Authorization"] == "Bearer s3cret"
