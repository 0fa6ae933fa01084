import subprocess

import pytest

from tests.delivery.receivers import mosquitto, subscription
from tests.serving import certify, eventually, free_port, needs

pytestmark = needs("mosquitto", "openssl")
OPEN = "allow_anonymous true"


def test_events_outlast_a_brokers_restart(start, logged, tmp_path):
    port = free_port()
    with mosquitto(tmp_path, port, OPEN), subscription(port) as before:
        sender = start(f"mqtt://127.0.0.1:{port}/fleet/van%207")
        sender.send([{"id": "a"}])
        eventually(lambda: before and sender.outcomes["delivered"])
    sender.send([{"id": "b"}, {"id": "c"}])
    eventually(lambda: "Connection refused" in logged.text)
    with mosquitto(tmp_path, port, OPEN), subscription(port) as after:
        assert sender.close(30) == 0
        eventually(lambda: len(after) >= 2)
    assert before + after == [("fleet/van 7", 1, {"id": name}) for name in "abc"]


@pytest.mark.parametrize(
    ("limit", "waiting"), [("max_packet_size 500", 0), ("message_size_limit 500", 1)]
)
def test_an_event_that_is_too_large_blocks_nothing(start, tmp_path, limit, waiting):
    port = free_port()
    with mosquitto(tmp_path, port, OPEN, limit), subscription(port) as messages:
        sender = start(f"mqtt://127.0.0.1:{port}")
        sender.send([{"id": "a", "crop": "x" * 600}, {"id": "b"}])
        eventually(lambda: messages and sender.outcomes["delivered"])
        assert sender.spool.backlog() == (waiting, 1 - waiting)
    assert messages == [("signsight/events", 1, {"id": "b"})]


def test_mutual_tls_a_password_and_a_forbidden_topic(start, logged, tmp_path, monkeypatch):
    authority, plain, port = certify(tmp_path, "authority"), free_port(), free_port()
    broker, van = certify(tmp_path, "broker", authority), certify(tmp_path, "van", authority)
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", tmp_path / "users", "van", "s3cret"], check=True
    )
    (tmp_path / "topics").write_text("user van\ntopic signs\n")
    settings = [f"password_file {tmp_path}/users", f"acl_file {tmp_path}/topics"]
    settings += [f"listener {port} 127.0.0.1", f"cafile {authority[0]}", "require_certificate true"]
    settings += [f"certfile {broker[0]}", f"keyfile {broker[1]}"]
    tls = {"send_ca": authority[0], "send_cert": van[0], "send_key": van[1]}
    url = f"mqtts://van@127.0.0.1:{port}/"
    with mosquitto(tmp_path, plain, *settings), subscription(plain, ("van", "s3cret")) as messages:
        for topic, password, options, cause in (
            ("signs", "s3cret", {}, "certificate is not trusted"),
            ("signs", "s3cret", {"send_ca": authority[0]}, "client certificate"),
            ("signs", "s3cret-not", tls, "Not authorized"),
            ("other", "s3cret", tls, "Not authorized"),
        ):
            monkeypatch.setenv("SIGNSIGHT_SEND_SECRET", password)
            logged.clear()
            sender = start(url + topic, **options)
            sender.send([{"id": cause}])
            eventually(lambda cause=cause: cause in logged.text)
            assert sender.close(0) > 0 and "s3cret" not in logged.text
        assert start(url + "signs", **tls).close(30) == 0
        eventually(lambda: len(messages) == 3)
