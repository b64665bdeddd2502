"""Decodes the lines that a file run prepares for Flink."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

import msgspec
from pyflink.common import Row
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import ProcessFunction

from state_schemas.codec import encode
from state_schemas.config_lines import config_in
from state_schemas.own import Claim
from udfs.device.addressed import StageName
from udfs.flink.config_input import ConfigInput
from udfs.flink.keys import key_for
from udfs.flink.owner import owner_row
from udfs.flink.split import stage_tag
from udfs.storage.carried import Carried

KNOWN, WAKE = "known: ", "wake!"

_decode_line = msgspec.json.Decoder(tuple[int, str, int, int]).decode
_decode_claims = msgspec.json.Decoder(list[tuple[str, str, int]]).decode


class LineTime(TimestampAssigner):
    def extract_timestamp(self, value: str, record_timestamp: int) -> int:
        return _decode_line(value)[0]


class FetchDelivery(ProcessFunction):
    def __init__(self, contents: Path) -> None:
        self._contents = contents

    def process_element(self, value: str, ctx: Any) -> Iterator[Row]:
        _, device_id, place, size = _decode_line(value)
        with self._contents.open("rb") as file:
            file.seek(place)
            yield Row(key_for(device_id), file.read(size))


class FetchClaims(ProcessFunction):
    def process_element(self, value: str, ctx: Any) -> Iterator[Row]:
        yield from (
            owner_row(owner, [Claim(device_id, at)]) for owner, device_id, at in _decode_claims(value)
        )


class DecodeConfig(ConfigInput):
    """A line that begins with `KNOWN` holds records that the keyed state already has. `WAKE` wakes that state."""

    def __init__(self, begins_at: int, ends_at: int, carried: Path | None) -> None:
        self._begins_at, self._ends_at, self._carried = begins_at, ends_at, carried

    def process_element(self, value: str, ctx: Any) -> Iterator[object]:
        if value.startswith(KNOWN):
            yield [encode(record) for record in config_in(value.removeprefix(KNOWN))]
        elif value == WAKE and self._carried:
            with closing(Carried(self._carried)) as carried:
                for stage in get_args(StageName):
                    idle = [(key, encode([])) for key in carried.keys_of(stage)]
                    for key, items in [*idle, *carried.take_later(stage, self._ends_at)]:
                        yield stage_tag(stage), (key_for(key), items)
        else:
            yield from self._distribute(config_in(value))
