"""Turns tagged records into side outputs.

In thread mode, a side output from a keyed broadcast function's `on_timer` lands in the main output as
garbage. So functions yield `(stream, key, json)`, and this one, which follows them, does the splitting.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from pyflink.common import Types
from pyflink.datastream import OutputTag, ProcessFunction, RuntimeContext

from state_schemas.outputs import Output

Tagged = tuple[str, str, bytes]

_to_json = msgspec.json.Encoder().encode


def tagged(output: Output, key: str) -> Tagged:
    return output.stream, key, _to_json(output)


def tag_of(stream: str) -> OutputTag:
    return OutputTag(stream, Types.STRING())


class Split(ProcessFunction):
    def __init__(self, streams: list[str]) -> None:
        self._streams = streams

    def open(self, runtime_context: RuntimeContext) -> None:
        self._tags = {stream: tag_of(stream) for stream in self._streams}

    def process_element(self, value: Tagged, ctx: Any) -> Iterator[tuple[OutputTag, str]]:
        stream, _, json = value
        yield self._tags[stream], json.decode()
