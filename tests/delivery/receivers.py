"""A webhook, and a real Mosquitto, on loopback."""

import getpass
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.serving import program


class Depot(ThreadingHTTPServer):
    """It holds its port from the start, and refuses connections until it is opened."""

    def __init__(self, answer=lambda event: 204, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/signs"
        self.answer, self.extra_headers = answer, {}
        self.events, self.requests, self._is_open = [], [], False

    def open(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        self._is_open = True
        return self

    def __exit__(self, *_):
        if self._is_open:
            self.shutdown()
        self.socket.close()

    @property
    def ids(self):
        return [event["id"] for event in self.events]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers))
        if (status := self.server.answer(event)) is None:
            self.close_connection = True
            return
        if status < 300:
            self.server.events.append(event)
        self.send_response(status)
        for name, value in {"Content-Length": "0", **self.server.extra_headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def mosquitto(folder, port, *lines):
    """Its subscribers' sessions outlast it."""
    settings = [f"user {getpass.getuser()}", f"persistence_location {folder}/", "persistence true"]
    settings += [f"listener {port} 127.0.0.1", *lines]
    (folder / "mosquitto.conf").write_text("\n".join(settings) + "\n")
    command = "mosquitto", "-c", folder / "mosquitto.conf"
    with program(*command, port=port, stderr=subprocess.DEVNULL) as broker:
        yield
        broker.terminate()
        broker.wait()


@contextmanager
def subscription(port, login=None):
    """Yields a list that fills with each message's topic, QoS and event."""
    messages, subscribed = [], threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, "depot", clean_session=False)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _client, _data, message: messages.append(
        (message.topic, message.qos, json.loads(message.payload))
    )
    if login:
        client.username_pw_set(*login)
    client.connect("127.0.0.1", port)
    client.subscribe("#", qos=1)
    client.loop_start()
    try:
        assert subscribed.wait(30)
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()
