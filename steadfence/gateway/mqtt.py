"""Takes fixes from the user's MQTT broker. A message is acknowledged only once Kafka has it."""

import asyncio
import logging
import re
import ssl
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from job.errors import UserError
from job.kafka.clients import Record
from job.live_settings import MqttSettings
from steadfence.gateway.context import Gateway
from steadfence.gateway.problems import Refusal
from steadfence.gateway.senders import Sender
from udfs.admission.rules import id_or_none
from udfs.admission.trackers import names_in_topic

_MOST_WAITING = 10_000
"""Of the messages at QoS 0, which the broker sends without waiting for us."""
_BATCH = 500
_is_filter = re.compile(r"((\+|[^/+#\0]*)/)*(\+|#|[^/+#\0]+)").fullmatch
_SHARING = re.compile(r"^\$(share/[^/]+|queue)/")
"""The start of a shared subscription's filter, which is not in the topics of its messages."""
_log = logging.getLogger(__name__)


class MqttSource:
    def __init__(self, settings: MqttSettings, gateway: Gateway) -> None:
        self._settings, self._gateway = settings, gateway
        if settings.fleet_topic and not _is_filter(settings.fleet_topic):
            raise UserError('[mqtt]: make fleet_topic a topic or a filter, such as "positions".')
        self._filters = list(dict.fromkeys(filter(None, [settings.topic, settings.fleet_topic])))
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
        try:
            # Who was forgotten must be known first. Until then, the broker keeps the messages.
            while not self._gateway.view.config.caught_up.is_set():
                await asyncio.sleep(0.1)
            self._client.loop_start()
            while True:
                batch = [await self._waiting.get()]
                batch += [self._waiting.get_nowait() for _ in range(min(self._waiting.qsize(), _BATCH))]
                await self._write([one for _, message in batch for one in await self._records(message)])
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

    async def _records(self, message: MQTTMessage) -> list[Record]:
        topic, payload = message.topic, bytes(message.payload)
        # The broker's session also keeps the subscriptions of earlier settings, and cannot be asked for them.
        if not any(_matches(one, topic) for one in self._filters):
            return []
        while True:
            try:
                sifted = self._gateway.intake.sift(payload, sender_on(topic, self._settings))
            except Refusal:  # The view is still starting.
                await asyncio.sleep(0.1)
            else:
                # A retained message comes again at every connection, and need not be rejected each time.
                return [] if message.retain and sifted.reasons else sifted.records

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
            client.subscribe([(one, 1) for one in self._filters])

    def _subscribed(self, client: Client, _: Any, mid: int, reasons: Any, properties: Any) -> None:
        if refused := [one for one, reason in zip(self._filters, reasons, strict=False) if reason.is_failure]:
            self._complain(f"the broker refused the topic {refused[0]}. Let this login read it")
        else:
            self._complaint = ""
            _log.warning("MQTT: subscribed to %s at %s.", " and ".join(self._filters), self._settings.url)

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint = complaint
            _log.warning("MQTT at %s: %s.", self._settings.url, complaint)


def sender_on(topic: str, settings: MqttSettings) -> Sender | None:
    """The broker's rules vouch for a topic, and for nothing in its message. None for a fleet's, which is believed."""
    # One fixed word, such as Traccar's `positions`, has no room for a device's name, so it can only be a fleet's.
    levels, wanted = topic.split("/"), _SHARING.sub("", settings.topic).split("/")
    if wanted == [topic] or (settings.fleet_topic and _matches(settings.fleet_topic, topic)):
        return None
    if wanted[-1] == "#" and "owntracks" in levels:
        # Any user may publish below their own name, so `owntracks/eve/ann/phone` must not be taken as Ann's.
        levels = levels[: max(levels.index("owntracks") + 3, len(wanted) - 1)]
    device_id, person_id = names_in_topic("/".join(levels), is_fix=True)
    # Spelled as the job will read them, or a space at the end would get past the roster.
    return Sender(id_or_none(device_id) or device_id, id_or_none(person_id), via="mqtt")


def _matches(topic_filter: str, topic: str) -> bool:
    return topic_matches_sub(_SHARING.sub("", topic_filter), topic)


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
