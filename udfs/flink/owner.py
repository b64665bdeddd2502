"""OWNER's state and timer, and the rows that bring it claims."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pyflink.common import Row, Types
from pyflink.datastream import DataStream, OutputTag, RuntimeContext
from pyflink.datastream.functions import KeyedBroadcastProcessFunction
from pyflink.datastream.state import MapStateDescriptor

from state_schemas.codec import FORMAT, Decoder, encode
from state_schemas.own import Claim, ForOwner, Holding, Owner
from state_schemas.times import ALWAYS, NEVER
from udfs.custody import device_digest
from udfs.flink.carry import Carry
from udfs.flink.keys import current_name, key_for
from udfs.flink.release import RELEASE, require_release
from udfs.flink.state import value_state
from udfs.flink.wrapping import FRAME, keyed_bytes, wrap
from udfs.people import owner as logic
from udfs.storage.store import Timers, keep_timer

_decode_owner = Decoder[Owner](Owner)
_decode_records = Decoder[list[ForOwner]](list[ForOwner])


@cache
def owner_tag() -> OutputTag:
    """PyFlink reads a side output back into Python, which would spoil a row's key. A pickled one arrives whole."""
    return OutputTag("to-owner", Types.PICKLED_BYTE_ARRAY())


@cache
def forgets_tag() -> OutputTag:
    """Each forgotten device's id, and the time."""
    return OutputTag("forgotten-devices", Types.PICKLED_BYTE_ARRAY())


@cache
def forgets_state() -> MapStateDescriptor:
    return MapStateDescriptor("forgotten-devices", Types.PICKLED_BYTE_ARRAY(), Types.PICKLED_BYTE_ARRAY())


def sent_to_owner(stream: DataStream) -> DataStream:
    return stream.get_side_output(owner_tag()).map(lambda row: row, keyed_bytes())


def owner_row(owner: str, records: list[ForOwner]) -> Row:
    return Row(key_for(owner), encode(records))


class OwnerFunction(KeyedBroadcastProcessFunction):
    """Takes an `owner_row`, or a claim from `steadfence.Keys`: the fix's frame, and then the device's id."""

    def __init__(self, ends_at: int, carried: Path | None = None) -> None:
        self._ends_at, self._carried, self._release = ends_at, carried, RELEASE

    def open(self, runtime_context: RuntimeContext) -> None:
        require_release(self._release)
        self._owner, self._current_name = value_state(runtime_context, "owner"), current_name(runtime_context)
        self._carry = Carry(self._carried, "owner", self._ends_at, [self._owner])
        self._pruned_at = ALWAYS

    def process_element(self, value: bytes, ctx: Any) -> Iterator[Row]:
        timers = ctx.timer_service()
        if self._carried:
            self._carry.restore(self._current_name(), timers)
        if value[0] == FORMAT:
            yield from self._advance(timers, _decode_records(value), None)
        else:
            yield from self._advance(
                timers, [Claim(value[FRAME.size :].decode(), FRAME.unpack_from(value)[0])], None
            )

    def process_broadcast_element(self, value: tuple[str, int], ctx: Any) -> Iterator[Row]:
        (device_id, at), forgets = value, ctx.get_broadcast_state(forgets_state())
        if at > self._pruned_at + logic.FORGETS_KEPT_MS:
            self._pruned_at = at
            for digest in [digest for digest, then in forgets.items() if then < at - logic.FORGETS_KEPT_MS]:
                forgets.remove(digest)
        forgets.put(device_digest(device_id), at)
        yield from ()

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Row]:
        self._forgets = ctx.get_broadcast_state(forgets_state())
        key, timers = self._current_name(), ctx.timer_service()
        if self._carry.is_due(key, timers):
            yield from self._advance(self._carry.at_the_end(timers), [], timestamp)
            self._carry.save(key, NEVER)
        else:
            yield from self._advance(timers, [], timestamp)

    def _advance(self, timers: Timers, records: list[ForOwner], fired: int | None) -> Iterator[Row]:
        stored = self._owner.value()
        owner = _decode_owner(stored) if stored else Owner(Holding(self._current_name()))
        products = logic.take(owner, records)

        def forgotten_at(device_id: str) -> int:
            return ALWAYS if fired is None else self._forgets.get(device_digest(device_id)) or ALWAYS

        # The end of a file, or a drain, is not the end of time.
        due = (
            NEVER
            if (watermark := timers.current_watermark()) >= NEVER
            else logic.tidy(owner, watermark, forgotten_at)
        )
        owner.wake_at = keep_timer(timers, owner.wake_at, fired, None if logic.is_empty(owner) else due)
        if logic.is_empty(owner):
            self._owner.clear()
        else:
            self._owner.update(encode(owner))
        return map(wrap, products)
