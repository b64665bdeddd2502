"""Fixes that are framed for a schema registry, as the JSON that every reader of the fixes topic takes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import msgspec

from job.errors import UserError
from job.live_settings import KafkaSettings, RegistrySettings
from udfs.admission.messages import MAX_MESSAGE_BYTES, as_text, is_framed
from udfs.admission.names import meaning_of
from udfs.admission.stand_ins import stand_in
from udfs.admission.values import Refusal

_NO_SUCH_SCHEMA = 40403
_TIMEOUT_S = 5


class RegistryFailure(UserError):
    """The fault is not the record's, so it must be read again later, and not rejected."""


class AsJson:
    """Any other message passes unchanged, so the gateway can write JSON to the same topic."""

    def __init__(self, registry: RegistrySettings) -> None:
        self._registry = registry
        self._mapped = {meaning.column for meaning in map(meaning_of, registry.fields) if meaning}

    def __reduce__(self) -> tuple[Any, ...]:
        return AsJson, (self._registry,)

    def __call__(self, payload: bytes) -> bytes:
        if not is_framed(payload) or len(payload) > MAX_MESSAGE_BYTES:
            return payload
        try:
            return msgspec.json.encode(self._renamed(self._value_of(payload)), enc_hook=str)
        except Refusal as refusal:
            return msgspec.json.encode(stand_in(refusal, as_text(payload), None, None))

    def _value_of(self, payload: bytes) -> Any:
        from confluent_kafka.schema_registry.error import SchemaRegistryError
        from httpx2 import HTTPError

        number, url = int.from_bytes(payload[1:5]), self._registry.url
        try:
            kind = self._client.get_schema(number).schema_type or "AVRO"
        except Exception as error:
            if isinstance(error, SchemaRegistryError) and error.error_code == _NO_SUCH_SCHEMA:
                raise Refusal("unreadable", f"the schema registry has no schema {number}") from None
            raise _failure(url, error) from None
        if kind not in ("AVRO", "JSON"):
            raise Refusal(
                "unreadable", f"its schema {number} is {kind.title()}, which is not read. Send Avro or JSON"
            )
        try:
            return self._read_avro(payload) if kind == "AVRO" else msgspec.json.decode(payload[5:])
        except (SchemaRegistryError, HTTPError) as error:  # The schema refers to others.
            raise _failure(url, error) from None
        except Exception as error:
            raise Refusal(
                "unreadable", f"it does not fit its schema {number} ({type(error).__name__})"
            ) from None

    def _renamed(self, value: Any) -> Any:
        if not self._mapped or not isinstance(value, dict | list):
            return value
        if isinstance(value, list):
            return [self._renamed(one) if isinstance(one, dict) else one for one in value]
        taken = {path.partition(".")[0] for path in self._registry.fields.values()}
        fields = {
            name: one
            for name, one in value.items()
            if name not in taken and not ((meaning := meaning_of(name)) and meaning.column in self._mapped)
        }
        for ours, path in self._registry.fields.items():
            fields[ours] = value
            for name in path.split("."):
                fields[ours] = fields[ours].get(name) if isinstance(fields[ours], dict) else None
        return fields

    @cached_property
    def _client(self) -> Any:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        registry = self._registry
        own: dict[str, Any] = {"url": registry.url, "timeout": _TIMEOUT_S, "max.retries": 0}
        if registry.username:
            own["basic.auth.user.info"] = f"{registry.username}:{registry.password}"
        return SchemaRegistryClient(own | ({"ssl.ca.location": registry.ca_file} if registry.ca_file else {}))

    @cached_property
    def _read_avro(self) -> Callable[[bytes], Any]:
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        read: Callable[[bytes], Any] = AvroDeserializer(self._client)
        return read


def _failure(url: str, error: Exception) -> RegistryFailure:
    status = getattr(error, "http_status_code", None)
    cause = f"it answered HTTP {status}" if status else type(error).__name__
    return RegistryFailure(
        f"Cannot get a schema from the registry at {url} ({cause}). The fixes wait until it answers. "
        "Check that it is running, and url and the login in [kafka.registry]."
    )


def translator(kafka: KafkaSettings) -> Callable[[bytes], bytes]:
    return AsJson(kafka.registry) if kafka.registry.url else bytes
