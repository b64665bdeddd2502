"""Decodes the lines that a file run prepares for Flink."""

from base64 import b64decode
from collections.abc import Iterator
from typing import Any

import msgspec
from pyflink.common import Row
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import ProcessFunction

from state_schemas.codec import Decoder
from state_schemas.config import Config, Link
from udfs.flink.config_input import ConfigInput

_decode_config = Decoder[Config | Link](Config | Link)
_device_of = msgspec.json.Decoder(tuple[str, msgspec.Raw, int]).decode


class LeadingTime(TimestampAssigner):
    def extract_timestamp(self, value: str, record_timestamp: int) -> int:
        return int(value[: value.index("\t")])


class DecodeDelivery(ProcessFunction):
    def process_element(self, value: str, ctx: Any) -> Iterator[Row]:
        delivery = value.partition("\t")[2].encode()
        yield Row(_device_of(delivery)[0], delivery)


class DecodeConfig(ConfigInput):
    def process_element(self, value: str, ctx: Any) -> Iterator[object]:
        yield from self._distribute(_decode_config(b64decode(value)))
