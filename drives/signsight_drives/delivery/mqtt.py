"""Publishes each event at QoS 1.

It speaks MQTT 5, because in older versions a broker acknowledges even what it throws away.
"""

import secrets
import selectors
import time
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from signsight_drives.delivery.destination import Destination
from signsight_drives.delivery.link import TIMEOUT_SECONDS, Failed, Refused, Unavailable, describe

_BAD_PAYLOAD = 0x99
_HEADER_BYTES = 10  # at most, for a message's type, lengths and id


class Broker:
    """For one thread, which also drives the connection."""

    def __init__(self, destination: Destination) -> None:
        self._destination, self._tls = destination, destination.tls()
        self._client: Client | None = None
        self._answer: ReasonCode | None = None
        self._largest_packet: int | None = None

    def send(self, line: bytes) -> None:
        if self._client and self._client.loop_read():  # the broker has hung up meanwhile
            self.close()
        client, topic = self._client or self._connect(), self._destination.target
        size = _HEADER_BYTES + len(topic.encode()) + len(line)
        if self._largest_packet and size > self._largest_packet:
            raise Refused(f"it has {size} bytes, and the broker takes {self._largest_packet}")
        self._answer = None
        client.publish(topic, line, qos=1)
        answer = self._wait_for_answer(client)
        if answer is None:
            self.close()
            raise Failed("the broker did not acknowledge an event")
        if answer.is_failure:
            # The other reasons are about the topic or the sender, which all events share.
            kind = Refused if answer.value == _BAD_PAYLOAD else Unavailable
            raise kind(f"the broker answers: {answer}")

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client = None

    def _connect(self) -> Client:
        to = self._destination
        # A broker drops a connection when another takes the same name.
        name = f"signsight{secrets.token_hex(7)}"
        client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTProtocolVersion.MQTTv5)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.connect_timeout = TIMEOUT_SECONDS
        if to.user or to.secret:  # brokers that know clients by a token take it as the user's name
            client.username_pw_set(*filter(None, (to.user, to.secret)))
        if self._tls:
            client.tls_set_context(self._tls)
        self._client, self._answer = client, None
        try:
            client.connect(to.host, to.port)
        except OSError as error:
            self._client = None
            raise Unavailable(describe(error)) from None
        answer = self._wait_for_answer(client)
        if answer is None or answer.is_failure:
            self.close()
            raise Unavailable(
                "no broker answers in MQTT 5 there, or it wants TLS or a client certificate"
                if answer is None
                else f"the broker answers: {answer}"
            )
        return client

    def _wait_for_answer(self, client: Client) -> ReasonCode | None:
        """paho's own loop uses `select`, which fails in a server with over 1,024 open files."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (client.loop_write() or client.loop_read()) and self._answer is None:
            if (connection := client.socket()) is None or time.monotonic() > deadline:
                break
            with selectors.DefaultSelector() as selector:
                selector.register(connection, selectors.EVENT_READ)
                selector.select(0.05)
        return self._answer

    def _on_connect(
        self, _client: Client, _data: None, _flags: object, answer: ReasonCode, properties: Any
    ) -> None:
        self._answer = answer
        self._largest_packet = getattr(properties, "MaximumPacketSize", None)

    def _on_publish(
        self, _client: Client, _data: None, _number: int, answer: ReasonCode, _properties: object
    ) -> None:
        self._answer = answer
