"""The config topic: every edit ever made, in order."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from job.errors import UserError
from job.kafka.clients import Record, write
from job.kafka.config_keys import key_filter, new_key
from job.kafka.signposts import config_records
from job.kafka.topics import ensure_topics, partitions_of, record_limit
from job.live_settings import MAX_RECORD_BYTES, KafkaSettings
from state_schemas.config import LEAD_MS, Fence, Logged, Retune
from state_schemas.outputs import Rejected
from state_schemas.settings import Settings
from udfs.config.messages import Message, decode_config, encode_config, settings_message
from udfs.fences.errors import quoted

_FRAMING_BYTES = 1024
"""Kafka's limit also counts the key and the framing."""


class Entry(NamedTuple):
    topic: str
    offset: int
    logged_at: int
    payload: bytes | None
    key: bytes | None = None

    def decoded(self) -> list[Logged | Rejected]:
        return decode_config(self.payload, self.logged_at, f"{self.topic}:0:{self.offset}")


class ConfigLog:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._topic = kafka.topic("config")
        self._last_logged_at = 0
        self._last_edit_at = 0

    def now(self) -> int:
        """The present, and never before a record that was read, even if this machine's clock is slow."""
        return max(self._last_logged_at, time.time_ns() // 1_000_000)

    def checked(self, messages: Sequence[Message]) -> list[Record]:
        """Their records, if both this topic and the job will take them all."""
        limit = record_limit(self._kafka, "config")
        return [Record(self._topic, 0, *keyed(message, limit)) for message in messages]

    def append(self, messages: Sequence[Message]) -> int:
        """Returns, without waiting for it, the time from which all are in force, or else scheduled."""
        if not messages:
            return self.now()
        ensure_topics(self._kafka, ["config"])
        return write(self._kafka, self.checked(messages)) + LEAD_MS

    def enact(self, messages: Sequence[Message]) -> int:
        """As `append`, and waits until then."""
        in_force_at = self.append(messages)
        if messages:
            time.sleep(LEAD_MS / 1000)  # a span, since the broker's clock may not be ours
        return in_force_at

    def wait(self) -> None:
        """Until the edits that were read are in force, or else scheduled."""
        time.sleep(max(0, self._last_edit_at + LEAD_MS - self.now()) / 1000)

    def erase(self, keys: Iterable[bytes]) -> None:
        """Logs `{}` under each key, which means nothing to the job. Compaction then drops what came before."""
        write(self._kafka, (Record(self._topic, 0, key, b"{}") for key in keys))

    def read(self, *types: str) -> Iterator[Logged | Rejected]:
        """What the job makes of each of `entries`."""
        for entry in self.entries(*types):
            yield from entry.decoded()

    def entries(self, *types: str, owners: Collection[str] = ()) -> Iterator[Entry]:
        """Up to the present end of the topic.

        Given the `types` that are needed, it skips the records whose keys name another, but for the private
        places of `owners`. A record that some other program wrote may have any key, so the caller still gets
        other types.
        """
        wanted = key_filter(types, owners) if types else lambda _: True
        if partitions_of(self._kafka, "config"):
            for record in config_records(self._kafka, wanted):
                self._last_logged_at = logged_at = record.timestamp()[1]
                if wanted(record.key() or b""):
                    if record.value() != b"{}":
                        self._last_edit_at = logged_at
                    yield Entry(self._topic, record.offset() or 0, logged_at, record.value(), record.key())


def checked_payload(message: Message, record_bytes: int = MAX_RECORD_BYTES) -> bytes:
    """The message's bytes, if both Kafka and the job will take them."""
    return keyed(message, record_bytes)[1]


def keyed(message: Message, record_bytes: int) -> tuple[str, bytes]:
    payload = encode_config(message)
    name = "The road network" if message["type"] == "roads" else "The message"
    name = f"The {message['type']} {quoted(message['id'])}" if "id" in message else name
    if len(payload) > (limit := record_bytes - _FRAMING_BYTES):
        remedy = ", or raise the config topic's max.message.bytes" if record_bytes < MAX_RECORD_BYTES else ""
        raise UserError(
            f"{name} takes {len(payload):,} bytes, and the limit is {limit:,}. Simplify it{remedy}."
        )
    owner = None
    for outcome in decode_config(payload, 0, ""):
        if isinstance(outcome, Rejected):
            raise UserError(f"{name} cannot be pushed: {outcome.detail}")
        owner = outcome.owner if isinstance(outcome, Fence) else None
    return new_key(message["type"], owner), payload


def latest_settings(log: ConfigLog) -> Retune | None:
    return next((edit for edit in reversed(list(log.read("settings"))) if isinstance(edit, Retune)), None)


def push_settings(kafka: KafkaSettings, settings: Settings) -> bool:
    """Returns once the settings are in force, and says whether they had to be written."""
    log = ConfigLog(kafka)
    latest = latest_settings(log)
    if latest and latest.settings == settings:
        log.wait()
        return False
    log.enact([settings_message(settings)])
    return True
