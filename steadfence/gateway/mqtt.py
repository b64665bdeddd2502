"""Takes fixes from the user's MQTT broker. A message is acknowledged only once Kafka has it."""

import asyncio
import logging
import ssl
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from job.errors import UserError
from job.kafka.clients import Record
from job.live_settings import MqttSettings
from steadfence.gateway.context import Gateway
from steadfence.gateway.problems import Refusal
from steadfence.gateway.senders import Sender

_MOST_WAITING = 10_000
"""Of the messages at QoS 0, which the broker sends without waiting for us."""
_BATCH = 500
_log = logging.getLogger(__name__)


class MqttSource:
    def __init__(self, settings: MqttSettings, gateway: Gateway) -> None:
        self._settings, self._gateway = settings, gateway
        self._waiting: asyncio.Queue[tuple[int, MQTTMessage]] = asyncio.Queue()
        self._connection = 0
        """A message's id holds for one connection. On the next, the broker sends it again."""
        self._complaint = ""
        client_id = settings.client_id or f"{gateway.kafka.prefix}-gateway"
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, clean_session=False, manual_ack=True
        )
        if settings.username:
            client.username_pw_set(settings.username, settings.password or None)
        address = urlsplit(settings.url)
        if address.scheme == "mqtts":
            client.tls_set_context(_tls(settings))
        client.reconnect_delay_set(1, 10)
        client.connect_async(
            address.hostname or "", address.port or (8883 if address.scheme == "mqtts" else 1883)
        )
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_connect_fail = lambda *_: self._complain("cannot connect. Check url and ca_file")
        client.on_disconnect = lambda *_: self._complain(
            self._complaint or "the connection was lost. If that repeats, give each gateway its own client_id"
        )

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def received(client: Client, _: Any, message: MQTTMessage) -> None:
            loop.call_soon_threadsafe(self._take, self._connection, message)

        self._client.on_message = received
        self._client.loop_start()
        try:
            while True:
                batch = [await self._waiting.get()]
                batch += [self._waiting.get_nowait() for _ in range(min(self._waiting.qsize(), _BATCH))]
                await self._write([record for _, message in batch for record in self._records(message)])
                for connection, message in batch:
                    if connection == self._connection:
                        self._client.ack(message.mid, message.qos)
        finally:
            self._client.on_disconnect = self._client.on_message = None
            self._client.disconnect()

    def _take(self, connection: int, message: MQTTMessage) -> None:
        if message.qos or self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put_nowait((connection, message))
        else:
            self._complain("messages at QoS 0 are being dropped, since Kafka is behind. Publish at QoS 1")

    def _records(self, message: MQTTMessage) -> list[Record]:
        """The broker's rules vouch for the topic, and for nothing in the message."""
        levels = message.topic.split("/")
        sender = Sender("/".join(levels[-2:]), levels[-2] if len(levels) > 2 else None, overrules=True)
        return self._gateway.intake.sift(bytes(message.payload), sender).records

    async def _write(self, records: list[Record]) -> None:
        while records:
            try:
                await self._gateway.writer.write(records)
                return
            except Refusal as refusal:
                if refusal.status == 413:
                    largest = max(records, key=lambda record: len(record.value or b""))
                    _log.warning(
                        "MQTT: a message from %r is too large for Kafka, and was dropped.", largest.key
                    )
                    records.remove(largest)
                else:
                    await asyncio.sleep(0.5)

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._connection += 1
        if reason.is_failure:
            self._complain(f"the broker refused us ({reason}). Check username and password")
        else:
            client.subscribe(self._settings.topic, qos=1)

    def _subscribed(self, client: Client, _: Any, mid: int, reasons: Any, properties: Any) -> None:
        if reasons[0].is_failure:
            self._complain(f"the broker refused the topic {self._settings.topic}. Let this login read it")
        else:
            self._complaint = ""
            _log.warning("MQTT: subscribed to %s at %s.", self._settings.topic, self._settings.url)

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint = complaint
            _log.warning("MQTT at %s: %s.", self._settings.url, complaint)


def _tls(settings: MqttSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file or None)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file or None, password="")
    except OSError as error:
        raise UserError(
            f"[mqtt]: cannot load ca_file, cert_file or key_file: {error.strerror}. Give PEM files, with no password."
        ) from None
    return context
