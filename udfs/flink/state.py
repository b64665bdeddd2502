"""Flink state that holds plain bytes."""

from typing import Any

from pyflink.common import Types
from pyflink.datastream import RuntimeContext
from pyflink.datastream.state import MapStateDescriptor, ValueStateDescriptor


def _bytes() -> Any:
    # Byte-array state crashes on an empty read in thread mode. Only `bytes` is ever pickled here.
    return Types.PICKLED_BYTE_ARRAY()


def value_state(context: RuntimeContext, name: str) -> Any:
    return context.get_state(ValueStateDescriptor(name, _bytes()))


def config_descriptor() -> MapStateDescriptor:
    return MapStateDescriptor("config", Types.STRING(), _bytes())


class KeyedPages:
    """The current key's `Pages`."""

    def __init__(self, context: RuntimeContext, name: str) -> None:
        self._map = context.get_map_state(MapStateDescriptor(name, Types.LONG(), _bytes()))

    def __getitem__(self, number: int) -> bytes:
        page: bytes = self._map.get(number)
        return page

    def __setitem__(self, number: int, page: bytes) -> None:
        self._map.put(number, page)

    def __delitem__(self, number: int) -> None:
        self._map.remove(number)
