"""Tagged records, and their way into side outputs.

A record is text of three lines, which are the stream, the JSON and the key. What follows does the splitting.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec
from pyflink.common import Types
from pyflink.datastream import OutputTag, ProcessFunction, RuntimeContext

from state_schemas.codec import encode
from state_schemas.outputs import Output
from state_schemas.people import Item
from udfs.device.addressed import Addressed, StageName
from udfs.flink.keys import key_for

_to_json = msgspec.json.Encoder().encode

_APART = b"\r"
"""JSON text never holds it."""

TAGGED = "tagged"
"""The side output for tagged records, in a function whose main output is something else."""


def tagged(stream: str, record: object, key: str) -> str:
    return f"{stream}\n{_to_json(record).decode()}\n{key}"


def tombstone(stream: str, key: str) -> str:
    return f"{stream}\n\n{key}"


def tagged_together(outputs: Iterable[Output]) -> list[str]:
    """For files: one record for each stream, since a record costs more than the line that it carries."""
    lines: dict[str, list[bytes]] = {}
    for output in outputs:
        lines.setdefault(output.stream, []).append(_to_json(output))
    return [f"{stream}\n{_APART.join(own).decode()}\n" for stream, own in lines.items()]


def tag_of(stream: str) -> OutputTag:
    return OutputTag(stream, Types.STRING())


@cache
def stage_tag(stage: StageName) -> OutputTag:
    return OutputTag(f"to-{stage}", Types.PICKLED_BYTE_ARRAY())


def packed(addressed: Iterable[Addressed]) -> Iterator[tuple[StageName, tuple[str, bytes]]]:
    """One record for each key, since every record costs a crossing into Java and another back."""
    by_address: dict[tuple[StageName, str], list[Item]] = {}
    for stage, key, item in addressed:
        by_address.setdefault((stage, key), []).append(item)
    return ((stage, (key_for(key), encode(items))) for (stage, key), items in by_address.items())


def to_stages(addressed: Iterable[Addressed]) -> Iterator[tuple[OutputTag, tuple[str, bytes]]]:
    return ((stage_tag(stage), record) for stage, record in packed(addressed))


class Split(ProcessFunction):
    def __init__(self, streams: list[str]) -> None:
        self._streams = streams

    def open(self, runtime_context: RuntimeContext) -> None:
        self._tags = {stream: tag_of(stream) for stream in self._streams}

    def process_element(self, value: str, ctx: Any) -> Iterator[tuple[OutputTag, str]]:
        stream, json, _ = value.split("\n", 2)
        yield self._tags[stream], json.replace(_APART.decode(), "\n")
