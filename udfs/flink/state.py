"""Flink state that holds plain bytes."""

from collections.abc import Callable
from typing import Any

from pyflink.common import Types
from pyflink.datastream import RuntimeContext
from pyflink.datastream.state import MapStateDescriptor, ValueStateDescriptor

from udfs.flink.private_api import java_state
from udfs.storage.pages import Pages, StoreError


def _bytes() -> Any:
    # Byte-array state crashes on an empty read in thread mode. Only `bytes` is ever pickled here.
    return Types.PICKLED_BYTE_ARRAY()


def value_state(context: RuntimeContext, name: str) -> Any:
    return java_state(context.get_state(ValueStateDescriptor(name, _bytes())))


def keyed_pages(context: RuntimeContext, name: str) -> Pages:
    """Those of whichever key is current."""
    return _MapPages(context.get_map_state(MapStateDescriptor(name, Types.LONG(), _bytes())))


class _MapPages:
    def __init__(self, state: Any) -> None:
        self._state = state

    def __getitem__(self, number: int) -> bytes:
        page: bytes = accessed(self._state.get, number)
        return page

    def __setitem__(self, number: int, page: bytes) -> None:
        accessed(self._state.put, number, page)

    def whole(self) -> dict[int, bytes]:
        return {number: self[number] for number in list(self._state.keys())}

    def __delitem__(self, number: int) -> None:
        accessed(self._state.remove, number)


def accessed(method: Callable[..., Any], *arguments: object) -> Any:
    """Java's failures reach Python as its most ordinary errors, and must not pass for the logic's."""
    try:
        return method(*arguments)
    except Exception as error:
        raise StoreError(str(error)) from error
