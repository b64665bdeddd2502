"""The tables of settings that do not affect the live job's results, such as `[kafka]` and `[flink]`."""

import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct
from msgspec.structs import asdict

from state_schemas.outputs import STREAMS
from state_schemas.times import from_iso

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}\Z")]
Share = Annotated[float, Meta(gt=0, le=1)]
Wait = Annotated[float, Meta(ge=0, le=86_400)]

WRITTEN = (*STREAMS, "open")
"""What the live job writes."""
TOPICS = ("fixes", "config", *WRITTEN, "undelivered", "tokens", "rejudged")

HEARTBEAT_KEY = "steadfence:heartbeat"
"""The key of the records that keep time moving on the input topics."""

MAX_RECORD_BYTES = 16 * 2**20
"""The largest record on the config and output topics, where Kafka allows it."""
MIN_RECORD_BYTES = 1_000_000
"""What those topics must take. Every Kafka does by default."""


class _Discreet(Struct, frozen=True):
    """Prints without the values that may be secrets."""

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        for name, value in asdict(self).items():
            yield name, dict.fromkeys(value, "***") if name in ("properties", "options") else value

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.__rich_repr__())})"


class RegistrySettings(_Discreet, frozen=True):
    url: str = ""
    username: str = ""
    password: str = ""
    ca_file: str = ""
    fields: dict[str, str] = {}
    """For each of our columns that the schema names otherwise, its field. A dot goes into a nested record."""

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        yield from (asdict(self) | {"password": "***"}).items()


class KafkaSettings(_Discreet, frozen=True):
    brokers: str = "127.0.0.1:9092"
    prefix: Name = "steadfence"
    """Names the job, its consumer group, its transactions and, by default, its topics."""
    topics: dict[str, Name] = {}
    partitions: Annotated[int, Meta(ge=1, le=1000)] = 4
    replication: Annotated[int, Meta(ge=1, le=10)] | None = None
    start: str = "earliest"
    """Where a job with no savepoint begins to read fixes: `earliest`, `latest` or an ISO 8601 time."""
    heartbeat_ms: Annotated[int, Meta(ge=0, le=10_000)] = 100
    """0 where the job may not write to the fixes topic."""
    idle_s: Annotated[float, Meta(gt=0, le=3600)] = 10
    properties: dict[str, str] = {}
    registry: RegistrySettings = RegistrySettings()

    def __post_init__(self) -> None:
        for name in self.topics.keys() - TOPICS:
            raise ValueError(f"topics has no {name!r}. Use one of: {', '.join(TOPICS)}")
        owners: dict[str, str] = {}
        for name in TOPICS:
            if (other := owners.setdefault(self.topic(name), name)) != name:
                raise ValueError(f"topics gives {other} and {name} one topic. Give each its own")
        if "bootstrap.servers" in self.properties:
            raise ValueError("properties has bootstrap.servers. Give it as brokers, under [kafka]")
        if self.start not in ("earliest", "latest"):
            try:
                from_iso(self.start)
            except ValueError:
                raise ValueError(
                    f'start cannot be {self.start!r}. Make it "earliest", "latest" or an ISO 8601 time'
                ) from None

    def topic(self, name: str) -> str:
        """The topic of one of `TOPICS`."""
        return self.topics.get(name, f"{self.prefix}.{name}")


class FlinkSettings(_Discreet, frozen=True):
    url: str = "http://127.0.0.1:8081"
    parallelism: Annotated[int, Meta(ge=1, le=720)] = 1
    checkpoint_s: Annotated[float, Meta(ge=0.1, le=300)] = 10
    checkpoints: str | None = None
    savepoints: str | None = None
    """Folders that every Flink process can reach. By default, the cluster's own."""
    options: dict[str, str] = {}
    """Any other Flink options for the job."""


class WatchSettings(Struct, frozen=True):
    min_devices: Annotated[int, Meta(ge=1, le=10**9)] = 20
    open_share: Share = 0.3
    close_share: Share = 0.15
    close_after_s: Wait = 30
    widen_pressure: Share = 0.5
    widen_after_s: Wait = 10
    narrow_pressure: Share = 0.1
    narrow_after_s: Wait = 60
    max_step_s: Annotated[float, Meta(ge=0, le=60)] = 2
    refill_s: Wait = 60
    max_lag_s: Annotated[float, Meta(ge=1, le=86_400)] = 30

    def __post_init__(self) -> None:
        for low, high in (("close_share", "open_share"), ("narrow_pressure", "widen_pressure")):
            if getattr(self, low) >= getattr(self, high):
                raise ValueError(f"{low} ({getattr(self, low)}) must be below {high} ({getattr(self, high)})")


class Webhook(_Discreet, frozen=True):
    url: str = ""
    secret: str = ""
    """Several, with spaces between them, while one replaces another."""
    timeout_s: Annotated[float, Meta(ge=0.1, le=300)] = 15
    retry_s: Annotated[float, Meta(ge=0.01, le=60)] = 1
    stale_s: Annotated[float, Meta(ge=1, le=30 * 86_400)] = 3600
    connections: Annotated[int, Meta(ge=1, le=500)] = 32

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        yield from (asdict(self) | {"url": "***", "secret": "***"}).items()


def keys_of(secrets: str) -> list[bytes]:
    """Raises `ValueError` unless each word is a secret."""
    words = [word.removeprefix("whsec_").rstrip("=") for word in secrets.split()]
    keys = [b64decode(word + "=" * (-len(word) % 4), validate=True) for word in words]
    if not keys or not all(24 <= len(key) <= 64 for key in keys):
        raise ValueError("a key takes 24 to 64 bytes")
    return keys


class WebhookSettings(Struct, frozen=True):
    alerts: Webhook = Webhook()
    breaker: Webhook = Webhook()
    events: Webhook = Webhook()
    proximity: Webhook = Webhook()


class GatewaySettings(Struct, frozen=True):
    hosts: str = ""
    """The names under which it is reached, with commas or spaces between them."""
    requests_per_s: Annotated[float, Meta(ge=0.1, le=1e6)] = 200
    """For each token but the administrator's and a fleet's."""


def days_in(text: str) -> int:
    """Raises `ValueError` unless it is a number of days, such as `90d`."""
    if not (found := re.fullmatch(r"\s*([0-9]{1,5})\s*(d|days?)?\s*", text, re.IGNORECASE)):
        raise ValueError(f"cannot be {text!r:.40}. Give it in days, as in 90d")
    return int(found[1])


class HistorySettings(Struct, frozen=True):
    folder: str = ""
    """The gateway's `--data`."""
    keep: str = ""
    keep_fixes: str = ""
    """If one is not given, it stays as it last was."""

    def __post_init__(self) -> None:
        for name, text in (("keep", self.keep), ("keep_fixes", self.keep_fixes)):
            try:
                if text and days_in(text) == 0 and name == "keep":
                    raise ValueError("must be at least 1d")
            except ValueError as error:
                raise ValueError(f"{name} {error}") from None


class Notify(_Discreet, frozen=True):
    url: str = ""
    """Apprise's. Several may have spaces between them."""
    timeout_s: Annotated[float, Meta(ge=0.1, le=300)] = 15
    retry_s: Annotated[float, Meta(ge=0.01, le=60)] = 5
    stale_s: Annotated[float, Meta(ge=1, le=30 * 86_400)] = 3600
    connections: ClassVar[int] = 1
    """Chat services take about one message a second."""

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        yield from (asdict(self) | {"url": "***"}).items()


class PostgresSettings(_Discreet, frozen=True):
    url: str = ""
    schema: Annotated[str, Meta(min_length=1, max_length=63)] = "steadfence"

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        yield from (asdict(self) | {"url": "***"}).items()


class MqttSettings(_Discreet, frozen=True):
    url: str = ""
    username: str = ""
    password: str = ""
    topic: str = "owntracks/+/+"
    """A filter for topics that each name the device that publishes there."""
    fleet_topic: str = ""
    """A filter for topics whose messages name their own devices, and are believed."""
    client_id: str = ""
    """Names the session that the broker keeps. By default, it comes from Kafka's `prefix`."""
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        yield from (asdict(self) | {"url": "***", "password": "***"}).items()
