"""Tagged records, and their way into side outputs.

In thread mode, a side output from a keyed broadcast function's `on_timer` lands in the main output as
garbage. So functions yield text of three lines, which are the stream, the JSON and the key, and what
follows them does the splitting.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from pyflink.common import Types
from pyflink.datastream import OutputTag, ProcessFunction, RuntimeContext

_to_json = msgspec.json.Encoder().encode

TAGGED = "tagged"
"""The side output for tagged records, in a function whose main output is something else."""


def tagged(stream: str, record: object, key: str) -> str:
    return f"{stream}\n{_to_json(record).decode()}\n{key}"


def tag_of(stream: str) -> OutputTag:
    return OutputTag(stream, Types.STRING())


class Split(ProcessFunction):
    def __init__(self, streams: list[str]) -> None:
        self._streams = streams

    def open(self, runtime_context: RuntimeContext) -> None:
        self._tags = {stream: tag_of(stream) for stream in self._streams}

    def process_element(self, value: str, ctx: Any) -> Iterator[tuple[OutputTag, str]]:
        stream, json, _ = value.split("\n", 2)
        yield self._tags[stream], json
